package kafkaconn

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"tailrace/config"
)

func TestTLS(t *testing.T) {
	ca, otherCA := issue(nil, time.Hour), issue(nil, time.Hour)
	server, client, stranger := issue(&ca, time.Hour), issue(&ca, time.Hour), issue(&otherCA, time.Hour)
	plain := newBroker(t).ListenAddrs()[0]
	secure := newBroker(t, server.serving(nil)).ListenAddrs()[0]
	mutual := newBroker(t, server.serving(&ca)).ListenAddrs()[0]
	expired := newBroker(t, issue(&ca, -time.Hour).serving(nil)).ListenAddrs()[0]
	trust, cert := "TLS_CA="+ca.pem(), "TLS_CERT="+client.pem()
	//nolint:staticcheck // the old format is what is tested
	oldKey := must(x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(client.key)), []byte(secret), x509.PEMCipherAES256))
	both := newFile(t, client.pem()+client.keyPEM(""))
	for name, c := range map[string]struct {
		cfg    config.Kafka
		remedy string
	}{
		"plain text":        {settings(t, plain), ""},
		"private CA":        {settings(t, secure, "TLS_CA_FILE="+newFile(t, otherCA.pem()+ca.pem())), ""},
		"PEM on one line":   {settings(t, secure, strings.ReplaceAll(trust, "\n", `\n`)), ""},
		"server name":       {settings(t, secure, trust, "TLS_SERVER_NAME=kafka.test"), ""},
		"mutual":            {settings(t, mutual, trust, "TLS_CERT_FILE="+both, "TLS_KEY_FILE="+both), ""},
		"encrypted key":     {settings(t, mutual, trust, cert, "TLS_KEY="+client.keyPEM(secret), "TLS_KEY_PASSPHRASE="+secret), ""},
		"old encrypted key": {settings(t, mutual, trust, cert, "TLS_KEY="+string(pem.EncodeToMemory(oldKey)), "TLS_KEY_PASSPHRASE="+secret), ""},
		"one good seed":     {settings(t, plain+","+secure, trust), ""},

		"system roots":       {settings(t, secure, "TLS=true"), "give its CA in TAILRACE_KAFKA_TLS_CA_FILE"},
		"another CA":         {settings(t, secure, "TLS_CA="+otherCA.pem()), "give its CA"},
		"another name":       {settings(t, secure, trust, "TLS_SERVER_NAME=other.test"), "is for another name"},
		"expired":            {settings(t, expired, trust), "renew it"},
		"no client cert":     {settings(t, mutual, trust), "TAILRACE_KAFKA_TLS_CERT_FILE"},
		"a stranger's cert":  {settings(t, mutual, trust, "TLS_CERT="+stranger.pem(), "TLS_KEY="+stranger.keyPEM("")), "one that it trusts"},
		"plain on TLS port":  {settings(t, secure), "set TAILRACE_KAFKA_TLS=true"},
		"plain on mTLS port": {settings(t, mutual), "set TAILRACE_KAFKA_TLS=true"},
		// kfake would wait for the rest of what it takes for a huge request.
		"TLS on plain port": {settings(t, rawPort(t, hangUpOnTLS(plain)), trust), "set TAILRACE_KAFKA_TLS=false"},
		"a Java TLS port":   {settings(t, rawPort(t, answer("\x15\x03\x03\x00\x02\x02\x50"))), "set TAILRACE_KAFKA_TLS=true"},
		"an HTTP port":      {settings(t, rawPort(t, answer("HTTP/1.1 400 Bad Request\r\n\r\n"))), "speaks HTTP"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.cfg, c.remedy) })
	}
}

func TestAPortThatIsNotUpYetIsWorthRetrying(t *testing.T) {
	proxy := rawPort(t, func(net.Conn) {})
	for _, setting := range []string{"TLS=true", "TLS=false"} {
		if permanent, err := Explain(Reach(t.Context(), settings(t, proxy, setting))); permanent || !hungUp(err) {
			t.Errorf("%s: got %v (permanent: %t)", setting, err, permanent)
		}
	}
}

func TestRotatedCertificatesArePickedUp(t *testing.T) {
	oldCA, newCA := issue(nil, time.Hour), issue(nil, time.Hour)
	oldClient, newClient := issue(&oldCA, time.Hour), issue(&newCA, time.Hour)
	before := newBroker(t, issue(&oldCA, time.Hour).serving(&oldCA)).ListenAddrs()[0]
	after := newBroker(t, issue(&newCA, time.Hour).serving(&newCA)).ListenAddrs()[0]
	ca, cert, key := newFile(t, oldCA.pem()), newFile(t, oldClient.pem()), newFile(t, oldClient.keyPEM(""))
	cfg := settings(t, before, "TLS_CA_FILE="+ca, "TLS_CERT_FILE="+cert, "TLS_KEY_FILE="+key)

	replace(t, cert, newClient.pem()) // and not yet its key
	replace(t, ca, "")
	expect(t, cfg, "")
	cfg.Brokers = []string{after}
	expect(t, cfg, "not trusted")
	replace(t, key, newClient.keyPEM(""))
	replace(t, ca, newCA.pem())
	expect(t, cfg, "")
}

func TestFaultyKeysAreRefusedWithTheSettings(t *testing.T) {
	one, other := issue(nil, time.Hour), issue(nil, time.Hour)
	for key, want := range map[string]string{
		one.keyPEM("another"): "does not open it", other.keyPEM(""): "is not the key of", one.pem(): "holds no private key",
	} {
		_, _, err := config.Load([]string{"TAILRACE_KAFKA_TLS_CERT=" + one.pem(), "TAILRACE_KAFKA_TLS_KEY=" + key, "TAILRACE_KAFKA_TLS_KEY_PASSPHRASE=" + secret})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
