// Package clientauth has what the connections to Kafka and to the schema registry share in proving
// who Tailrace is: OAuth tokens, and TLS with certificates that may be rotated.
package clientauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tailrace/config"
)

const tokenTimeout = 8 * time.Second

// TokenSource gives all connections one token until half its life has passed. A broker ends a
// session when its token expires, so logging in again with the same one would gain nothing.
type TokenSource struct {
	cfg    config.OAuth
	prefix string

	mu      sync.Mutex
	token   *oauth2.Token
	renewAt time.Time
}

// NewTokenSource does no I/O. The prefix, such as TAILRACE_KAFKA_OAUTH, begins the settings that errors name.
func NewTokenSource(cfg config.OAuth, prefix string) *TokenSource {
	return &TokenSource{cfg: cfg, prefix: prefix}
}

// TokenError says why there is no token, and what to do about it.
type TokenError struct {
	text string
	// Permanent is set if asking again with the same settings cannot help.
	Permanent bool
}

func (e *TokenError) Error() string { return e.text }

// Current returns a token, or a *TokenError.
func (s *TokenSource) Current(ctx context.Context) (string, error) {
	if s.cfg.TokenURL == nil {
		return s.cfg.Token.Reveal(), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.renewAt) {
		return s.token.AccessToken, nil
	}
	token, err := s.fetch(ctx)
	if err != nil {
		oldTokenValid := s.token != nil && time.Now().Before(s.token.Expiry)
		if oldTokenValid {
			return s.token.AccessToken, nil
		}
		return "", s.explain(err)
	}
	s.token = token
	s.renewAt = time.Now().Add(max(time.Until(token.Expiry)/2, 0))
	return token.AccessToken, nil
}

// Expire makes Current ask for a new token, as is due when a server has refused the last one.
func (s *TokenSource) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewAt = time.Time{}
}

func (s *TokenSource) fetch(ctx context.Context) (*oauth2.Token, error) {
	client := &http.Client{
		Timeout:   tokenTimeout,
		Transport: Transport(s.cfg.TLS.Current),
		// A redirect could take the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{
		TokenURL: s.cfg.TokenURL.String(), ClientID: s.cfg.ClientID, ClientSecret: s.cfg.ClientSecret.Reveal(), Scopes: s.cfg.Scopes,
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
}

var oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]+$`)

// explain leaves out the reply's body, which may echo the request.
func (s *TokenSource) explain(err error) *TokenError {
	endpoint := s.prefix + "_TOKEN_URL"
	if reply, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		status := reply.Response.StatusCode
		transient := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		if transient {
			return &TokenError{text: fmt.Sprintf("%s answered HTTP %d: check the identity provider", endpoint, status)}
		}
		return &TokenError{Permanent: true, text: fmt.Sprintf("%s gave no token (HTTP %d, error %q): check it, %s_CLIENT_ID, _CLIENT_SECRET and _SCOPE",
			endpoint, status, oauthErrorCode.FindString(reply.ErrorCode), s.prefix)}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &TokenError{Permanent: true, text: fmt.Sprintf("the certificate of %s is not trusted (%v): give its CA in %s_CA_FILE", endpoint, untrusted.Err, s.prefix)}
	}
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		return &TokenError{text: fmt.Sprintf("%s cannot be reached (%v): check it, and the network", endpoint, unanswered.Err)}
	}
	return &TokenError{Permanent: true, text: endpoint + " did not answer with a token: check that it is the identity provider's token endpoint"}
}
