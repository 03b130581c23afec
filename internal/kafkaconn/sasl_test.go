package kafkaconn

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kfake"

	"tailrace/internal/clientauth"
)

func TestPasswords(t *testing.T) {
	ca := issue(nil, time.Hour)
	trust := "TLS_CA=" + ca.pem()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			broker := newBroker(t, issue(&ca, time.Hour).serving(nil), kfake.EnableSASL(), kfake.Superuser(mechanism, "ada", "right")).ListenAddrs()[0]
			password := newFile(t, secret)
			cfg := settings(t, broker, trust, "SASL_MECHANISM="+mechanism, "SASL_USERNAME=ada", "SASL_PASSWORD_FILE="+password)
			expect(t, cfg, "refused the login")
			replace(t, password, "right\n")
			expect(t, cfg, "")
			expect(t, settings(t, broker, trust), "wants a login")
			expect(t, settings(t, broker, trust, "SASL_MECHANISM=oauthbearer", "OAUTH_TOKEN="+secret), "does not offer this SASL mechanism")
		})
	}
}

func TestAMissingLoginIsNamed(t *testing.T) {
	expect(t, settings(t, rawPort(t, answerOnce(newBroker(t).ListenAddrs()[0]))), "wants a login")
}

func TestTokenFileIsReadAtEachLogin(t *testing.T) {
	broker := newBroker(t)
	seen := acceptLogins(broker, "OAUTHBEARER", "", func(sent string) bool { return !strings.Contains(sent, secret) })
	token := newFile(t, secret)
	cfg := settings(t, broker.ListenAddrs()[0], "TLS=false", "SASL_MECHANISM=OAUTHBEARER", "OAUTH_TOKEN_FILE="+token,
		"OAUTH_EXTENSIONS=logicalCluster=lkc-1, identityPoolId=pool-2")
	expect(t, cfg, "refused the login")
	replace(t, token, "second\n")
	expect(t, cfg, "")
	if want := "n,,\x01auth=Bearer second\x01identityPoolId=pool-2\x01logicalCluster=lkc-1\x01\x01"; seen.last() != want {
		t.Errorf("sent %q, want %q", seen.last(), want)
	}
}

func TestClientCredentials(t *testing.T) {
	var issued, status atomic.Int64
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, password, _ := r.BasicAuth()
		switch {
		case status.Load() != 0:
			w.WriteHeader(int(status.Load()))
		case id != "client" || password != "right" || r.FormValue("scope") != "kafka read" || r.FormValue("grant_type") != "client_credentials":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, secret)
		default:
			fmt.Fprintf(w, `{"access_token": "token-%d", "expires_in": 3600}`, issued.Add(1))
		}
	}))
	defer provider.Close()
	broker := newBroker(t)
	seen := acceptLogins(broker, "OAUTHBEARER", "", func(string) bool { return true })
	address, trust := broker.ListenAddrs()[0], "OAUTH_CA="+identity{certificate: provider.Certificate()}.pem()
	base := []string{"TLS=false", "SASL_MECHANISM=OAUTHBEARER", "OAUTH_TOKEN_URL=" + provider.URL, "OAUTH_CLIENT_ID=client", "OAUTH_SCOPE=kafka read"}
	expect(t, settings(t, address, append(base, trust, "OAUTH_CLIENT_SECRET="+secret)...), `HTTP 401, error "invalid_client"`)
	expect(t, settings(t, address, append(base, "OAUTH_CLIENT_SECRET=right")...), "TAILRACE_KAFKA_OAUTH_CA_FILE")

	cfg := settings(t, address, append(base, trust, "OAUTH_CLIENT_SECRET=right")...)
	options := must(Options(cfg))
	for range 2 {
		if err := connect(t, options); err != nil || seen.last() != "n,,\x01auth=Bearer token-1\x01\x01" {
			t.Fatalf("sent %q: %v", seen.last(), err)
		}
	}

	tokens := clientauth.NewTokenSource(cfg.Security.OAuth, "TAILRACE_KAFKA_OAUTH")
	for _, step := range []struct {
		status int64
		want   string
	}{{0, "token-2"}, {0, "token-3"}, {503, "token-3"}} {
		status.Store(step.status)
		tokens.Expire()
		if got, err := tokens.Current(t.Context()); got != step.want {
			t.Errorf("want %s, got %q, %v", step.want, got, err)
		}
	}
	if permanent, err := Explain(Reach(t.Context(), cfg)); permanent || !is[net.Error](err) {
		t.Errorf("an outage of the provider gave %v (permanent: %t)", err, permanent)
	}
}

// signedBy checks a login against the signature that AWS's own SDK computes.
func signedBy(t *testing.T, key aws.Credentials) func(string) bool {
	return func(sent string) bool {
		var fields map[string]string
		if json.Unmarshal([]byte(sent), &fields) != nil || fields["version"] != "2020_10_22" || fields["host"] != "127.0.0.1" {
			return false
		}
		request := httptest.NewRequest(http.MethodGet, "https://127.0.0.1/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
		at, _ := time.Parse("20060102T150405Z", fields["x-amz-date"])
		signed, _, err := signer.NewSigner().PresignHTTP(t.Context(), key, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", "eu-west-1", at)
		want := must(request.URL.Parse(signed)).Query()
		for name := range want {
			if fields[strings.ToLower(name)] != want.Get(name) {
				return false
			}
		}
		return err == nil && want.Has("X-Amz-Signature") && time.Since(at).Abs() < 5*time.Minute
	}
}

func TestIAM(t *testing.T) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	key := aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "right", SessionToken: "a/session+token="}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": newFile(t, ""), "AWS_SHARED_CREDENTIALS_FILE": newFile(t, ""),
		"AWS_ACCESS_KEY_ID": key.AccessKeyID, "AWS_SECRET_ACCESS_KEY": key.SecretAccessKey, "AWS_SESSION_TOKEN": key.SessionToken,
	} {
		t.Setenv(name, value)
	}
	ca := issue(nil, time.Hour)
	broker := newBroker(t, issue(&ca, time.Hour).serving(nil))
	acceptLogins(broker, "AWS_MSK_IAM", `{"version":"2020_10_22","request-id":"1"}`, signedBy(t, key))
	address, base := broker.ListenAddrs()[0], []string{"TLS_CA=" + ca.pem(), "SASL_MECHANISM=AWS_MSK_IAM"}
	static := append(base, "AWS_ACCESS_KEY_ID="+key.AccessKeyID, "AWS_SESSION_TOKEN="+key.SessionToken)
	right := settings(t, address, append(static, "AWS_SECRET_ACCESS_KEY=right")...)

	expect(t, right, "set AWS_REGION")
	t.Setenv("AWS_REGION", "eu-west-1")
	expect(t, right, "")
	// The right key is in the environment, and must not be fallen back on.
	expect(t, settings(t, address, append(static, "AWS_SECRET_ACCESS_KEY="+secret)...), "refused the login")
	expect(t, settings(t, address, append(base, "AWS_CREDENTIALS=default-chain")...), "")
}
