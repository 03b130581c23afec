package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"cloud.google.com/go/bigquery"

	"tailrace/config"
	"tailrace/internal/lastgood"
	"tailrace/internal/retry"
)

// authorize has the client send tokens, and returns their source.
func authorize(client *http.Client, key config.Secret) (auth.TokenProvider, error) {
	source := &keySource{key: key}
	current, err := lastgood.Follow(source.credentials)
	if err != nil {
		return nil, err
	}
	following := *current()
	following.TokenProvider = keyTokens{key: key, current: current}
	return &following, httptransport.AddAuthorizationMiddleware(client, &following)
}

// keySource keeps the credentials, and the token that they have cached, for as long as the key stays the same.
type keySource struct {
	key   config.Secret
	text  string
	found *auth.Credentials
}

func (s *keySource) credentials() (*auth.Credentials, error) {
	text := s.key.Reveal()
	if s.found != nil && text == s.text {
		return s.found, nil
	}
	found, err := findCredentials(text)
	if err != nil {
		return nil, err
	}
	s.text = text
	s.found = found
	return found, nil
}

// keyTokens gives tokens for whichever key the file holds.
type keyTokens struct {
	key     config.Secret
	current func() *auth.Credentials
}

func (k keyTokens) Token(ctx context.Context) (*auth.Token, error) {
	token, err := k.current().Token(ctx)
	if err == nil {
		k.key.NoteAccepted()
		return token, nil
	}
	if k.key.MayBeRotating() {
		return nil, rotationError{err}
	}
	return nil, err
}

// rotationError is a failure to get a token with a key file that has worked before.
type rotationError struct{ error }

func (e rotationError) Unwrap() error { return e.error }

// classifyRefusedKey words a refusal of the token endpoint, whose own text is its whole reply.
func classifyRefusedKey(err error, status int) error {
	refusal := fmt.Errorf("the credentials were refused with HTTP %d: check that the key and its service account are still active", status)
	if _, mayBeRotating := errors.AsType[rotationError](err); mayBeRotating {
		return fmt.Errorf("%w: %w", retry.ErrRotation, refusal)
	}
	return refusal
}

// findCredentials uses the service account's key, or without one Google's default credentials.
func findCredentials(key string) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{Scopes: []string{bigquery.Scope}}
	if key == "" {
		found, err := credentials.DetectDefault(options)
		if err != nil {
			return nil, fmt.Errorf("find Google credentials: %w; set TAILRACE_BIGQUERY_CREDENTIALS_FILE to a service account's key file", err)
		}
		return found, nil
	}
	found, err := credentials.NewCredentialsFromJSON(credentials.ServiceAccount, []byte(key), options)
	if err != nil {
		// The cause is left out, since it may quote the key.
		return nil, errors.New("TAILRACE_BIGQUERY_CREDENTIALS is not a service account's JSON key: " +
			"give a path in TAILRACE_BIGQUERY_CREDENTIALS_FILE, and other kinds of credentials in GOOGLE_APPLICATION_CREDENTIALS")
	}
	return found, nil
}
