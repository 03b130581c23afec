package applier

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// securedWorld has a broker that wants a SCRAM password, and wants it again several times a second.
type securedWorld struct {
	*world
	passwordFile string
	// refusing makes the broker answer a SCRAM login as Kafka does a wrong one. kfake by itself hangs up.
	refusing atomic.Bool
	logins   atomic.Int64
}

func newSecuredWorld(t *testing.T) *securedWorld {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, orders), kfake.GroupMinSessionTimeout(0), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "test", "test"), kfake.Superuser("SCRAM-SHA-256", "tailrace", "first"),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "1300"}))
	must(t, err)
	t.Cleanup(cluster.Close)
	w := &securedWorld{world: &world{warehouse: newWarehouse(t), cluster: cluster}, passwordFile: filepath.Join(t.TempDir(), "password")}
	w.client = w.connect(kgo.SASL(plain.Auth{User: "test", Pass: "test"}.AsMechanism()))
	w.admin = kadm.NewClient(w.client)
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		beginsSCRAM := request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes[0] == 'n'
		if !beginsSCRAM {
			return nil, nil, false
		}
		w.logins.Add(1)
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		if w.refusing.Load() {
			return response, nil, true
		}
		return nil, nil, false
	})
	w.writePassword("first")
	return w
}

func (w *securedWorld) writePassword(password string) {
	must(w.t, os.WriteFile(w.passwordFile, []byte(password), 0o600))
}

// serveOneEvent returns once the instance has logged in and committed.
func (w *securedWorld) serveOneEvent(pairs ...string) *instance {
	in := w.serve(append(pairs, "KAFKA_TLS=false", "KAFKA_SASL_MECHANISM=SCRAM-SHA-256", "KAFKA_SASL_USERNAME=tailrace", "KAFKA_SESSION_TIMEOUT=1s")...)
	w.produce(to(orders, 0, inserts(1, 1))...)
	w.awaitCommitted(orders, 1)
	return in
}

func TestKafkaPasswordIsRotatedOnTheBrokerFirst(t *testing.T) {
	for name, refusesByCode := range map[string]bool{"hang-up": false, "error code": true} {
		t.Run(name, func(t *testing.T) {
			w := newSecuredWorld(t)
			in := w.serveOneEvent("KAFKA_SASL_PASSWORD_FILE=" + w.passwordFile)

			altered, err := w.admin.AlterUserSCRAMs(t.Context(), nil,
				[]kadm.UpsertSCRAM{{User: "tailrace", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "second"}})
			must(t, err)
			must(t, altered.Error())
			w.refusing.Store(refusesByCode)
			before := w.logins.Load()
			w.produce(to(orders, 0, append(inserts(2, 2), garbage()))...)
			eventually(t, "several logins have failed", func() bool { return w.logins.Load() > before+8 })

			w.writePassword("second")
			w.refusing.Store(false)
			w.produce(to(orders, 0, inserts(3, 3))...)
			w.awaitCommitted(orders, 4)
			must(t, in.stop())
			w.expect("SELECT id FROM orders ORDER BY 1", "1 2 3")
		})
	}
}

func TestKafkaPasswordThatStaysWrongSpendsTheRetryBudget(t *testing.T) {
	w := newSecuredWorld(t)
	in := w.serveOneEvent("KAFKA_SASL_PASSWORD_FILE="+w.passwordFile, "RETRY_BUDGET=300ms")
	w.refusing.Store(true)
	wantError(t, in.wait(), "refused the login", "TAILRACE_RETRY_BUDGET")
}

func TestKafkaPasswordInAVariableIsNotWaitedFor(t *testing.T) {
	w := newSecuredWorld(t)
	in := w.serveOneEvent("KAFKA_SASL_PASSWORD=first")
	w.refusing.Store(true)
	wantError(t, in.wait(), "refused the login")
}
