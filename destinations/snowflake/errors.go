package snowflake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sf "github.com/snowflakedb/gosnowflake/v2"
	"golang.org/x/oauth2"

	"tailrace/destinations"
)

const (
	codeInvalidIdentifier = 904
	codeMissingObject     = 2003
	codeTypeMismatch      = 2023
	codeQuota             = 90073
	codeDivisionByZero    = 100051
)

var passingCodes = []int{
	603, 604, 625, 630, // internal error, cancelled, lock wait, time-out
	sf.ErrSessionGone, 390112, 390114, // the session has ended or expired
	sf.ErrCodeServiceUnavailable, sf.ErrFailedToRenewSession, sf.ErrFailedToGetChunk, sf.ErrFailedToUploadToStage,
}

// rejections go by code and never by SQLSTATE, because a spent quota is in class 22 too.
var rejections = map[int]string{
	100035: "a timestamp is not valid",
	100038: "a number is not valid",
	100039: "a number is out of range",
	100040: "a date is not valid",
	100046: "a number is out of range",
	100069: "a JSON value is not valid or is too large",
	100072: "a NOT NULL column has no value",
	100074: "a value is too long for its column",
	100078: "a value is too long for its column",
	100082: "a value or a row is over the size limit",
}

var remedies = map[int]string{
	606:                              "check TAILRACE_SNOWFLAKE_WAREHOUSE, and that the role has USAGE on it",
	3001:                             "grant the role the privileges in docs/snowflake.md",
	codeQuota:                        "raise the resource monitor's quota",
	390144:                           "check TAILRACE_SNOWFLAKE_ACCOUNT and _USER, and that the user has this key's public half",
	390318:                           "renew TAILRACE_SNOWFLAKE_OAUTH_TOKEN, or let Tailrace fetch tokens with _OAUTH_CLIENT_SECRET",
	sf.ErrRoleNotExist:               "check TAILRACE_SNOWFLAKE_ROLE",
	sf.ErrObjectNotExistOrAuthorized: "check TAILRACE_SNOWFLAKE_WAREHOUSE, _DATABASE and _SCHEMA, and that the role has USAGE on each",
	sf.ErrCodeFailedToConnect:        "check TAILRACE_SNOWFLAKE_ACCOUNT",
	sf.ErrFailedToAuth:               "check TAILRACE_SNOWFLAKE_ACCOUNT",
}

// refusal is an error of Snowflake's, without any text that could quote a row or a signed URL.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string { return r.text }

// codeOf returns Snowflake's code for an error that has been through classify, or 0.
func codeOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	return 0
}

func newRefusal(cause *sf.SnowflakeError) *refusal {
	code := cause.Number
	text := fmt.Sprintf("Snowflake error %06d", code)
	if cause.SQLState != "" {
		text += " (" + cause.SQLState + ")"
	}
	if cause.QueryID != "" {
		text += " in query " + cause.QueryID
	}
	// Errors from running a statement, as against compiling it, start at 100000.
	beforeData := code > 0 && code < 100000 && code != 603
	aboutLogin := code/1000 == 390 || code/1000 == 260 || code/1000 == 261
	switch {
	case rejections[code] != "":
		text += ": " + rejections[code]
	case !beforeData && !aboutLogin:
		text += ": its text may quote data, so read it in Snowflake's query history"
	case len(cause.MessageArgs) > 0:
		text += ": " + fmt.Sprintf(cause.Message, cause.MessageArgs...)
	default:
		text += ": " + strings.Join(strings.Fields(cause.Message), " ")
	}
	if remedy := remedies[code]; remedy != "" {
		text = strings.TrimSuffix(text, ".") + "; " + remedy
	}
	return &refusal{code, text}
}

// classify makes an error of the driver's safe to log, and marks it if it is a passing one.
func classify(err error) error {
	if err == nil {
		return nil
	}
	var passing bool
	if cause, ok := errors.AsType[*sf.SnowflakeError](err); ok {
		err = newRefusal(cause)
		passing = slices.Contains(passingCodes, cause.Number) || cause.SQLState == "57014" || cause.SQLState == "XX000" || strings.HasPrefix(cause.SQLState, "40")
	} else if cause, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := cause.Response.StatusCode
		err = fmt.Errorf("the identity provider answered HTTP %d %s; check the TAILRACE_SNOWFLAKE_OAUTH_ settings", status, cause.ErrorCode)
		passing = status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	} else if cause, ok := errors.AsType[*url.Error](err); ok {
		err, passing = fmt.Errorf("reach Snowflake: %w", cause.Err), !errors.Is(err, context.Canceled)
	} else {
		passing = brokenReply(err)
	}
	if passing {
		return fmt.Errorf("%w: %w", destinations.ErrTransient, err)
	}
	return err
}

func brokenReply(err error) bool {
	_, network := errors.AsType[net.Error](err)
	_, garbled := errors.AsType[*json.SyntaxError](err)
	// The driver has no type for the error with which it gives up on HTTP 408, 429 and 5xx.
	return network || garbled || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.HasSuffix(err.Error(), "Hanging?")
}

// classifyWrite adds the classes that only a write can have.
func classifyWrite(err error) error {
	switch code := codeOf(err); {
	case rejections[code] != "":
		return fmt.Errorf("%w: %w", destinations.ErrRejected, err)
	case code == codeDivisionByZero:
		return fmt.Errorf("%w: its record or a column's type is not as it was described", destinations.ErrTableChanged)
	case code == codeInvalidIdentifier, code == codeMissingObject, code == codeTypeMismatch:
		return fmt.Errorf("%w: %w", destinations.ErrTableChanged, err)
	}
	return err
}
