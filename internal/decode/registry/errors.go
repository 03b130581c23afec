package registry

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"tailrace/internal/clientauth"
)

// Errors that are not the fault of the record that named the schema.
var (
	ErrUnreachable = errors.New("the schema registry is not answering")
	ErrSetup       = errors.New("the settings do not allow the record to be read")
)

// Errors that a replica gives until it has caught up.
var (
	errNotFound       = errors.New("the registry does not have it")
	errLacksReference = errors.New("the registry lacks a schema to which it refers")
	errContextUnknown = errors.New("the registry has several contexts, and none has this id under a subject of the topic")
)

// IsMissing reports whether the error is about a schema that the registry lacks.
func IsMissing(err error) bool {
	return errors.Is(err, errNotFound) || errors.Is(err, errLacksReference) || errors.Is(err, errContextUnknown)
}

var errNotARegistry = fmt.Errorf("%w: what answers at TAILRACE_SCHEMA_REGISTRY_URL is not a schema registry; "+
	"Apicurio's URL ends with /apis/registry/v2 or /apis/registry/v3", ErrSetup)

// refusal is an ErrSetup that a new secret or certificate could end.
type refusal struct {
	reason string
	// status is HTTP's, if it was the registry that refused the login.
	status int
}

func (r *refusal) Error() string { return ErrSetup.Error() + ": " + r.reason }
func (r *refusal) Unwrap() error { return ErrSetup }

// classify turns a request's error into ErrUnreachable, ErrSetup or errNotFound. It quotes no response, which
// a proxy might fill with the request's credentials.
func classify(err error) error {
	if err == nil || errors.Is(err, ErrSetup) || IsMissing(err) {
		return err
	}
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return classifyResponse(response)
	}
	if noToken, ok := errors.AsType[*clientauth.TokenError](err); ok {
		if noToken.Permanent {
			return &refusal{reason: noToken.Error()}
		}
		return fmt.Errorf("%w: %w", ErrUnreachable, noToken)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &refusal{reason: untrusted.Error() + "; check the host in TAILRACE_SCHEMA_REGISTRY_URL, and name a private authority in TAILRACE_SCHEMA_REGISTRY_TLS_CA_FILE"}
	}
	if clientauth.RefusedByTLSAlert(err) {
		return &refusal{reason: "the registry refused the TLS handshake; if it wants a client certificate, set TAILRACE_SCHEMA_REGISTRY_TLS_CERT_FILE and " +
			"TAILRACE_SCHEMA_REGISTRY_TLS_KEY_FILE to one that it trusts and that has not expired; it must offer TLS 1.2 or later"}
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%w: TAILRACE_SCHEMA_REGISTRY_URL begins with https, and the server speaks plain HTTP", ErrSetup)
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	if malformed || mistyped {
		return errNotARegistry
	}
	return fmt.Errorf("%w: %w; check TAILRACE_SCHEMA_REGISTRY_URL", ErrUnreachable, err)
}

func classifyResponse(response *sr.ResponseError) error {
	switch status := response.StatusCode; {
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return fmt.Errorf("%w: HTTP %d from TAILRACE_SCHEMA_REGISTRY_URL", ErrUnreachable, status)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return &refusal{status: status, reason: fmt.Sprintf("the registry refuses the login with HTTP %d", status)}
	case status == http.StatusNotFound && lacksSchema(response):
		return errNotFound
	default:
		return fmt.Errorf("%w (HTTP %d)", errNotARegistry, status)
	}
}

// lacksSchema tells a registry's own "not found" from that of a wrong path, which must not send
// good events to the dead-letter topic.
func lacksSchema(response *sr.ResponseError) bool {
	var apicurio struct{ Name string }
	_ = json.Unmarshal(response.Raw, &apicurio) // any other body has no name
	return response.ErrorCode/100 == http.StatusNotFound ||
		strings.HasSuffix(apicurio.Name, "NotFoundException") && apicurio.Name != "NotFoundException"
}

// isDeclined reports whether the registry will not tell: it lacks the thing or the route, or keeps it from this user.
func isDeclined(err error) bool {
	err = classify(err)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status == http.StatusForbidden
	}
	return errors.Is(err, errNotFound) || errors.Is(err, errNotARegistry)
}
