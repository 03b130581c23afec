package registry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
)

// addHeaders asks for the credentials at each request, so that rotated ones are picked up.
func (r *Registry) addHeaders(request *http.Request) error {
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json, */*")
	if r.cfg.User != "" {
		request.SetBasicAuth(r.cfg.Login())
	}
	if r.tokens == nil {
		return nil
	}
	token, err := r.tokens.Current(request.Context())
	if err != nil {
		return err
	}
	if strings.ContainsFunc(token, unicode.IsSpace) {
		return &refusal{reason: "the OAuth token has a space or a line break; TAILRACE_SCHEMA_REGISTRY_OAUTH_TOKEN takes the token alone, without the word Bearer"}
	}
	request.Header.Set("Authorization", "Bearer "+token)
	for header, value := range r.cfg.OAuth.Extensions {
		request.Header.Set(header, value)
	}
	return nil
}

// withLogin runs requests whose errors are classified, and decides what it means if they are refused.
func (r *Registry) withLogin(requests func() error) error {
	err := requests()
	refused, isRefused := errors.AsType[*refusal](err)
	tokenMayBeRevoked := isRefused && refused.status == http.StatusUnauthorized && r.tokens != nil
	if tokenMayBeRevoked {
		r.tokens.Expire()
		err = requests()
		refused, isRefused = errors.AsType[*refusal](err)
	}
	if err == nil {
		r.cfg.NoteAccepted()
	}
	if !isRefused {
		return err
	}
	reason := refused.reason
	if refused.status != 0 {
		reason += "; " + r.loginAdvice()
	}
	if r.cfg.MayBeRotating() {
		return fmt.Errorf("%w: %s; it worked before, so a secret's file may be about to be rotated", ErrUnreachable, reason)
	}
	return fmt.Errorf("%w: %s", ErrSetup, reason)
}

func (r *Registry) loginAdvice() string {
	const (
		password = "TAILRACE_SCHEMA_REGISTRY_USER and TAILRACE_SCHEMA_REGISTRY_PASSWORD"
		right    = ", and the right to read schemas"
	)
	switch {
	case r.tokens != nil:
		return "check the token's scope, TAILRACE_SCHEMA_REGISTRY_OAUTH_EXTENSIONS if it is Confluent Cloud" + right
	case r.cfg.User != "":
		return "check " + password + right
	}
	return "set " + password + ", or the TAILRACE_SCHEMA_REGISTRY_OAUTH settings; with a client certificate, check its right to read schemas"
}
