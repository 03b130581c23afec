package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"

	"tailrace/internal/lastgood"
)

// TLS says whom a client trusts, and how it proves who it is. The zero value trusts the system's roots.
type TLS struct {
	serverName string
	// Each is nil if it is not set.
	roots       func() *x509.CertPool
	certificate func() *tls.Certificate
	// sources are what those two are made of.
	sources []Secret
}

// Current returns the configuration for a new connection, from the files as they are now.
func (t *TLS) Current() *tls.Config {
	current := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.serverName}
	if t.roots != nil {
		current.RootCAs = t.roots()
	}
	if t.certificate != nil {
		// Go would withhold a certificate whose issuer the server does not list, which hides the cause.
		current.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.certificate(), nil }
	}
	return current
}

// tlsSettings names the settings of a group, such as KAFKA_TLS.
func tlsSettings(group string) []string {
	return []string{group + "_CA", group + "_CERT", group + "_KEY", group + "_KEY_PASSPHRASE", group + "_SERVER_NAME"}
}

// clientTLS reads a group of TLS settings.
func (env *environment) clientTLS(group string) TLS {
	authority := env.filledSecret(group + "_CA")
	chain := env.filledSecret(group + "_CERT")
	return TLS{
		serverName:  env.text(group+"_SERVER_NAME", ""),
		roots:       env.authorities(group+"_CA", authority),
		certificate: env.clientCertificate(group, chain),
		sources:     []Secret{authority, chain},
	}
}

// kafkaTLS returns nil if TLS is off. By default it is on if other settings imply it, or any TLS setting is used.
func (env *environment) kafkaTLS(implied bool) *TLS {
	settings := tlsSettings("KAFKA_TLS")
	t := env.clientTLS("KAFKA_TLS")
	switch env.choice("KAFKA_TLS", "auto", "true", "false") {
	case "false":
		env.excludes("with "+prefix+"KAFKA_TLS=false", settings...)
		return nil
	case "auto":
		if !implied && !slices.ContainsFunc(settings, env.given) {
			return nil
		}
	}
	return &t
}

// reloading is lastgood.Follow, with its error reported as a problem.
func reloading[T any](env *environment, load func() (T, error)) func() T {
	current, err := lastgood.Follow(load)
	if err != nil {
		env.problemf("%w", err)
	}
	return current
}

// pemOf also takes PEM that was put on one line, with \n for its breaks.
func pemOf(s Secret) []byte { return []byte(strings.ReplaceAll(s.Reveal(), `\n`, "\n")) }

const notCertificate = " holds no certificate in PEM form: give PEM text, or its path in the _FILE form; convert a Java or PKCS #12 store first"

func (env *environment) authorities(name string, source Secret) func() *x509.CertPool {
	if source.Reveal() == "" {
		return nil
	}
	return reloading(env, func() (*x509.CertPool, error) {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(pemOf(source)) {
			return pool, errors.New(name + notCertificate)
		}
		return pool, nil
	})
}

func (env *environment) clientCertificate(group string, chain Secret) func() *tls.Certificate {
	key := env.filledSecret(group + "_KEY")
	passphrase := env.filledSecret(group + "_KEY_PASSPHRASE")
	if slices.ContainsFunc([]string{group + "_CERT", group + "_KEY", group + "_KEY_PASSPHRASE"}, env.given) {
		env.needs("mutual TLS", group+"_CERT", group+"_KEY")
	}
	if chain.Reveal() == "" || key.Reveal() == "" {
		return nil
	}
	return reloading(env, func() (*tls.Certificate, error) { return keyPair(group, pemOf(chain), pemOf(key), passphrase.Reveal()) })
}

// keyPair parses a certificate chain and its key. It leaves out the parsers' errors, which could quote bytes of the key.
func keyPair(group string, chain, keyText []byte, passphrase string) (*tls.Certificate, error) {
	if !x509.NewCertPool().AppendCertsFromPEM(chain) {
		return nil, errors.New(group + "_CERT" + notCertificate)
	}
	key, rest := pem.Decode(keyText)
	for key != nil && !strings.HasSuffix(key.Type, "PRIVATE KEY") {
		key, rest = pem.Decode(rest)
	}
	if key == nil {
		return nil, errors.New(group + "_KEY holds no private key in PEM form: give PEM text, or its path in the _FILE form")
	}
	der, err := decryptKey(key, []byte(passphrase))
	if err != nil {
		return nil, errors.New(group + "_KEY is encrypted, and " + prefix + group + "_KEY_PASSPHRASE does not open it: " +
			"correct that, or if the cipher is an old one, convert the key with `openssl pkcs8 -topk8 -v2 aes256`")
	}
	pair, err := tls.X509KeyPair(chain, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	if err != nil {
		return nil, errors.New(group + "_KEY is not the key of the first certificate in " + prefix + group + "_CERT: give the pair that was issued together")
	}
	return &pair, nil
}

func decryptKey(key *pem.Block, passphrase []byte) ([]byte, error) {
	switch {
	case key.Type == "ENCRYPTED PRIVATE KEY":
		parsed, err := pkcs8.ParsePKCS8PrivateKey(key.Bytes, passphrase)
		if err != nil {
			return nil, err
		}
		return x509.MarshalPKCS8PrivateKey(parsed)
	case key.Headers["DEK-Info"] != "":
		return x509.DecryptPEMBlock(key, passphrase) //nolint:staticcheck // weak, but it is what OpenSSL 1 wrote, and only a local file is read
	}
	return key.Bytes, nil
}
