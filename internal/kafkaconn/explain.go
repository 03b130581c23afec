package kafkaconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/config"
	"tailrace/internal/clientauth"
)

// explainedError is an error that already names its cause and remedy. It is a net.Error, so that the
// client retries one that is transient.
type explainedError struct {
	text      string
	permanent bool
}

func (e *explainedError) Error() string   { return e.text }
func (e *explainedError) Timeout() bool   { return false }
func (e *explainedError) Temporary() bool { return !e.permanent }

const (
	turnOnTLS  = "the port speaks TLS and Tailrace does not: set TAILRACE_KAFKA_TLS=true"
	turnOffTLS = "the port does not speak TLS: use the brokers' TLS port, or set TAILRACE_KAFKA_TLS=false"
	checkLogin = "check TAILRACE_KAFKA_SASL_MECHANISM and the credentials that go with it"
)

// Explain adds the remedy to an error of a Kafka client if it comes from TLS or SASL, and reports
// whether it is permanent. Any other error, or nil, comes back as it is.
func Explain(err error) (permanent bool, explained error) {
	if known, ok := errors.AsType[*explainedError](err); ok {
		return known.permanent, err
	}
	remedy := remedyFor(err)
	if remedy == "" {
		return false, err
	}
	return true, &explainedError{permanent: true, text: fmt.Sprintf("%s (%v)", remedy, err)}
}

// ExplainWhileRunning is Explain for a process that should outlast the rotation of a secret or a certificate.
// If one of those comes from a file and has been accepted before, a failed handshake is transient.
func ExplainWhileRunning(security config.Security, err error) (permanent bool, explained error) {
	permanent, explained = Explain(err)
	if !permanent || !security.MayBeRotating() {
		return permanent, explained
	}
	return false, &explainedError{text: explained.Error() + "; it worked before, so a secret's file may be about to be rotated"}
}

func remedyFor(err error) string {
	switch {
	case err == nil:
		return ""
	case is[x509.HostnameError](err):
		return "the broker's certificate is for another name: use that name in TAILRACE_KAFKA_BROKERS, or set TAILRACE_KAFKA_TLS_SERVER_NAME"
	case is[x509.CertificateInvalidError](err):
		return "the broker's certificate is not valid: renew it, or correct this machine's clock"
	case is[*tls.CertificateVerificationError](err):
		return "the broker's certificate is not trusted: give its CA in TAILRACE_KAFKA_TLS_CA_FILE"
	case is[tls.RecordHeaderError](err):
		return turnOffTLS
	case clientauth.RefusedByTLSAlert(err):
		return "the broker refused the TLS handshake: if it wants a client certificate, set TAILRACE_KAFKA_TLS_CERT_FILE and " +
			"TAILRACE_KAFKA_TLS_KEY_FILE to one that it trusts and that has not expired; it must offer TLS 1.2 or later"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the broker refused the login: " + checkLogin
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "the port does not offer this SASL mechanism: change TAILRACE_KAFKA_SASL_MECHANISM, or the port"
	case errors.Is(err, kerr.IllegalSaslState):
		return "the port does not take SASL: use the brokers' SASL port, or unset TAILRACE_KAFKA_SASL_MECHANISM"
	// The client has no types for these.
	case strings.Contains(err.Error(), "appear to be a tls alert record"):
		return turnOnTLS
	case strings.Contains(err.Error(), "the beginning of an HTTP response"):
		return "the port speaks HTTP: give a broker's port in TAILRACE_KAFKA_BROKERS"
	case strings.Contains(err.Error(), "cannot determine the region in"):
		return "the broker's name does not show its AWS region: set AWS_REGION"
	}
	return ""
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
