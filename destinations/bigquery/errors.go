package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/bigquery"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/retry"
)

// What our own scripts raise.
const (
	changedMessage   = "Tailrace: the table is not as it was described"
	unorderedMessage = "Tailrace: a row is on neither side of the truncate"
)

var (
	errConflict    = fmt.Errorf("%w: another statement is changing the table", retry.ErrBusy)
	errNoTable     = fmt.Errorf("%w: a table is missing", destinations.ErrTableChanged)
	errExists      = errors.New("it exists already")
	errResources   = errors.New("the statement needs more than BigQuery allows")
	errTextTooLong = errors.New("a statement would be over BigQuery's limit of 1 MB for a query's text: exclude some columns")
)

const streamingRemedy = "stop whatever else streams into the table, such as Kafka Connect or Datastream; the buffer then empties, usually within 90 minutes"

var (
	rateReasons     = []string{"rateLimitExceeded", "jobRateLimitExceeded"}
	resourceReasons = []string{"resourcesExceeded", "billingTierLimitExceeded"}
	// rowReasons are those with which BigQuery reports a bad value, in a message that may quote it.
	rowReasons = []string{"invalid", "invalidQuery", "invalidQueryParameter", "badRequest"}
)

var transientReasons = []string{
	"backendError", "internalError", "jobBackendError", "jobInternalError", "tableUnavailable", "timeout", "stopped",
}

// remedies has advice by reason.
var remedies = map[string]string{
	"accessDenied":             "grant roles/bigquery.jobUser on the project and roles/bigquery.dataEditor on the dataset",
	"authError":                "check the credentials",
	"billingNotEnabled":        "enable billing for the project",
	"billingTierLimitExceeded": "use a reservation",
	"blocked":                  "ask Google's support",
	"notFound":                 "check TAILRACE_BIGQUERY_PROJECT, TAILRACE_BIGQUERY_DATASET and TAILRACE_BIGQUERY_LOCATION; Tailrace does not create the dataset",
	"quotaExceeded":            "raise the quota or wait for it to refill, and consider a longer TAILRACE_FLUSH_INTERVAL",
	"resourcesExceeded":        "exclude some columns, or in stream mode merge more often",
}

// startsWith matches the start of an error message. Conflicts, bad values and missing columns all have
// the reason invalidQuery, so only the message tells them apart. The rest of it may quote any value.
func startsWith(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:Query error: |Invalid value: )*(?:` + strings.Join(alternatives, "|") + `)`)
}

var (
	conflictPattern  = regexp.MustCompile(`Could not serialize access|Transaction is aborted due to concurrent update`)
	noTablePattern   = startsWith(`Not found: Table`, `Table not found: `)
	overloadPattern  = regexp.MustCompile(`(?i)too many DML statements outstanding|jobs that can be queued|concurrent queries`)
	timeLimitPattern = startsWith(`(?:Job execution was cancelled: )?Job timed out`, `Operation timed out after`)
	// existingJobPattern captures the job's location and id, if they have the usual form.
	existingJobPattern = startsWith(`Already Exists: Job +(?:\S+:([\w-]+)\.([\w-]+))?`)
	// lastingQuotaPattern finds the quotas that never refill.
	lastingQuotaPattern = regexp.MustCompile(`(?i)\bstorage\b`)
	streamingPattern    = startsWith(`(?:UPDATE|DELETE|MERGE|DML|Transaction|Table)\b.* streaming buffer`)
	// rowlessPattern finds the messages that are about the statement or the table. Our SQL holds no values.
	rowlessPattern = startsWith(`Syntax error: `, `(?:Function|Type) not found: `, `Query parameter '\w+' not found`, `The query is too large`,
		`Cannot query over table `, `UPDATE/MERGE must match at most one`, `Too many (?:partitions|subqueries|query parameters)`, `Access Denied: `,
		`(?:UPDATE|DELETE|MERGE|INSERT|DML|DDL|ALTER TABLE|Transactions?|Operation)\b.* not (?:supported|allowed)`)
	tableChangedPattern = startsWith(`Unrecognized name`, `Name .+ not found inside`, `Column .+ is not present in (?:target )?table`,
		`Value of type \S+ cannot be assigned`, `Value has type \S+ which cannot be inserted`, `No matching signature for`, `Invalid cast from`)
	rejections = []struct {
		pattern *regexp.Regexp
		cause   string
	}{
		{startsWith(`Required field .+ cannot be null`), "a column that is NOT NULL would be NULL"},
		{startsWith(`(?:Field .+: )?\w+\([\d, ]+\) has (?:maximum length|precision)`), "a value exceeds the length or precision of its column"},
		{startsWith(`Invalid input(?: to PARSE_JSON)?: `), "a JSON value does not parse"},
		{startsWith(`Bad (?:int64|double|bool) value`, `Invalid (?:BIG)?NUMERIC value`, `Invalid (?:date|time|datetime|timestamp)(?::| string)`,
			`Failed to decode invalid base64`), "a value does not convert to its column's type"},
		{startsWith(`Cannot query rows larger than`), "the row is over BigQuery's size limit"},
	}
)

// failure is an error as BigQuery reports it, for a request or for a job.
type failure struct {
	status          int
	reason, message string
}

func failureOf(err error) (failure, bool) {
	if e, ok := errors.AsType[*bigquery.Error](err); ok {
		return failure{reason: e.Reason, message: e.Message}, true
	}
	e, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return failure{}, false
	}
	f := failure{status: e.Code, message: e.Message}
	if len(e.Errors) > 0 {
		f.reason = e.Errors[0].Reason
	}
	if e.Code == http.StatusUnauthorized {
		f.reason = "authError"
	}
	return f, true
}

func (f failure) mayQuoteRow() bool {
	isUnexplained := f.reason == "" && (f.status == 0 || f.status == http.StatusBadRequest)
	return (isUnexplained || slices.Contains(rowReasons, f.reason)) && !rowlessPattern.MatchString(f.message)
}

// isReplyLost reports whether a request may have started a job, although it failed.
func isReplyLost(err error) bool {
	if f, answered := failureOf(err); answered {
		return isTransientStatus(f.status) && f.status != http.StatusTooManyRequests && !timeLimitPattern.MatchString(f.message)
	}
	return errors.Is(classifyUnanswered(err), destinations.ErrTransient)
}

// existingJob returns the job that an earlier attempt of the request started, if err names one.
func existingJob(err error) *rest.JobReference {
	f, _ := failureOf(err)
	match := existingJobPattern.FindStringSubmatch(f.message)
	if f.status != http.StatusConflict || match == nil || match[2] == "" {
		return nil
	}
	return &rest.JobReference{Location: match[1], JobId: match[2]}
}

// neverSent reports whether a request failed for want of a connection or a token.
func neverSent(err error) bool {
	_, lacksToken := errors.AsType[*auth.Error](err)
	e, ok := errors.AsType[*net.OpError](err)
	return lacksToken || ok && e.Op == "dial"
}

func isTransientStatus(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}

// classify wraps err as transient, rejected or a changed table, if it is one of those. If the request
// held rows, a message that might quote them is withheld.
func classify(err error, heldRows bool) error {
	f, answered := failureOf(err)
	if !answered {
		return classifyUnanswered(err)
	}
	title := strings.TrimSpace("BigQuery says " + f.reason)
	if f.status != 0 {
		title += fmt.Sprintf(" (HTTP %d)", f.status)
	}
	shown := f.message
	if heldRows && f.mayQuoteRow() {
		shown = "the message may quote a row, so look it up in the job history, under the label tailrace"
	}
	mayBeRejection := heldRows && strings.HasPrefix(f.reason, "invalid")
	for _, r := range rejections {
		if mayBeRejection && r.pattern.MatchString(f.message) {
			return fmt.Errorf("%w: %s", destinations.ErrRejected, r.cause)
		}
	}
	switch {
	case strings.Contains(f.message, changedMessage):
		return fmt.Errorf("%w: another instance has altered it, or a column would round a number", destinations.ErrTableChanged)
	case strings.Contains(f.message, unorderedMessage):
		return cdc.ErrUnordered
	case conflictPattern.MatchString(f.message):
		return errConflict
	case timeLimitPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s: %s", retry.ErrTimedOut, title, shown)
	case streamingPattern.MatchString(f.message) && strings.Contains(f.message, destinations.ChangesSuffix+" "):
		// That buffer never empties, since we fill it, and each further try would be billed for a whole merge.
		return fmt.Errorf("%s: %s; BigQuery will not delete changes that were appended recently, so stream mode cannot work here: "+
			"stop every instance for 90 minutes, and then set TAILRACE_WRITE_MODE=merge", title, f.message)
	case streamingPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s: %s; %s", retry.ErrBusy, title, f.message, streamingRemedy)
	case f.status == http.StatusTooManyRequests, slices.Contains(rateReasons, f.reason), overloadPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s: %s", retry.ErrBusy, title, shown)
	case f.reason == "quotaExceeded" && !lastingQuotaPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s: %s; %s", retry.ErrBusy, title, shown, remedies[f.reason])
	case isTransientStatus(f.status), slices.Contains(transientReasons, f.reason), existingJobPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s: %s", destinations.ErrTransient, title, shown)
	case noTablePattern.MatchString(f.message):
		return fmt.Errorf("%w: %s", errNoTable, f.message)
	case f.reason == "duplicate":
		return fmt.Errorf("%w: %s", errExists, shown)
	case slices.Contains(resourceReasons, f.reason):
		return fmt.Errorf("%w: %s: %s; %s", errResources, title, shown, remedies[f.reason])
	case remedies[f.reason] != "":
		return fmt.Errorf("%s: %s; %s", title, shown, remedies[f.reason])
	case tableChangedPattern.MatchString(f.message):
		return fmt.Errorf("%w: %s", destinations.ErrTableChanged, f.message)
	}
	return fmt.Errorf("%s: %s", title, shown)
}

func classifyUnanswered(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if e, ok := errors.AsType[*auth.Error](err); ok && e.Response != nil && !isTransientStatus(e.Response.StatusCode) {
		return classifyRefusedKey(err, e.Response.StatusCode)
	}
	_, network := errors.AsType[net.Error](err)
	// HTTP/2 has no exported error for a reply that breaks off.
	broken := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "http2: ") || strings.Contains(err.Error(), "stream error: ")
	if network || broken {
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	}
	return err
}
