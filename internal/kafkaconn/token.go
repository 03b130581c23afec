package kafkaconn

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

// tokenSource gives all connections one token until half its life has passed. A broker ends a
// session when its token expires, so logging in again with the same one would gain nothing.
type tokenSource struct {
	cfg config.OAuth

	mu      sync.Mutex
	token   *oauth2.Token
	renewAt time.Time
}

func (s *tokenSource) current(ctx context.Context) (string, error) {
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
		return "", explainTokenError(err)
	}
	s.token = token
	s.renewAt = time.Now().Add(max(time.Until(token.Expiry)/2, 0))
	return token.AccessToken, nil
}

func (s *tokenSource) fetch(ctx context.Context) (*oauth2.Token, error) {
	client := &http.Client{
		Timeout:   tokenTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.cfg.TLS.Current(), DisableKeepAlives: true},
		// A redirect could take the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{
		TokenURL: s.cfg.TokenURL.String(), ClientID: s.cfg.ClientID, ClientSecret: s.cfg.ClientSecret.Reveal(), Scopes: s.cfg.Scopes,
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
}

var oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]+$`)

// explainTokenError leaves out the reply's body, which may echo the request.
func explainTokenError(err error) *explainedError {
	const endpoint = "TAILRACE_KAFKA_OAUTH_TOKEN_URL"
	if reply, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		status := reply.Response.StatusCode
		transient := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		if transient {
			return &explainedError{text: fmt.Sprintf("%s answered HTTP %d: check the identity provider", endpoint, status)}
		}
		return &explainedError{permanent: true, text: fmt.Sprintf("%s gave no token (HTTP %d, error %q): check it, TAILRACE_KAFKA_OAUTH_CLIENT_ID, _CLIENT_SECRET and _SCOPE",
			endpoint, status, oauthErrorCode.FindString(reply.ErrorCode))}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &explainedError{permanent: true, text: fmt.Sprintf("the certificate of %s is not trusted (%v): give its CA in TAILRACE_KAFKA_OAUTH_CA_FILE", endpoint, untrusted.Err)}
	}
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		return &explainedError{text: fmt.Sprintf("%s cannot be reached (%v): check it, and the network", endpoint, unanswered.Err)}
	}
	return &explainedError{permanent: true, text: endpoint + " did not answer with a token: check that it is the identity provider's token endpoint"}
}
