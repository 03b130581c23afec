package config

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Registry says where Avro schemas are found.
type Registry struct {
	// URLs are the addresses of one registry. They hold no credentials.
	URLs     []string
	User     string
	Password Secret
	// OAuth is nil unless it takes the place of User and Password. Its Extensions are keyed by the headers that carry them.
	OAuth *OAuth
	// Roots, if not nil, replace the system's certificate authorities. Those that Load put here follow their file: see TLS.
	Roots *x509.CertPool
	// IDs is the kind of Apicurio id that precedes a payload: "auto", "content" or "global".
	IDs string

	user        Secret
	tls         TLS
	loadedRoots *x509.CertPool
}

// Login returns the user and the password, as their files have them now.
func (r Registry) Login() (user, password string) {
	return r.user.followOr(r.User), r.Password.Reveal()
}

// TLS returns the configuration for a new connection, from the files as they are now.
func (r Registry) TLS() *tls.Config {
	current := r.tls.Current()
	if r.Roots != r.loadedRoots {
		current.RootCAs = r.Roots
	}
	return current
}

// NoteAccepted records that the registry has let Tailrace in.
func (r Registry) NoteAccepted() {
	for _, secret := range r.secrets() {
		secret.NoteAccepted()
	}
}

// MayBeRotating reports whether a refused request is worth repeating, because one of its secrets or certificates may be rotating.
func (r Registry) MayBeRotating() bool { return slices.ContainsFunc(r.secrets(), Secret.MayBeRotating) }

func (r Registry) secrets() []Secret {
	secrets := append([]Secret{r.Password}, r.tls.sources...)
	if r.OAuth != nil {
		secrets = append(secrets, r.OAuth.secrets()...)
	}
	return secrets
}

const (
	registryTLS   = "SCHEMA_REGISTRY_TLS"
	registryOAuth = "SCHEMA_REGISTRY_OAUTH"
)

// extensionHeaders has the headers in which Confluent's registry takes what its brokers take as SASL extensions.
var extensionHeaders = map[string]string{"logicalCluster": "target-sr-cluster", "identityPoolId": "Confluent-Identity-Pool-Id"}

func (env *environment) registry() Registry {
	user := env.filledSecret("SCHEMA_REGISTRY_USER")
	r := Registry{
		URLs:     env.registryURLs(),
		User:     user.Reveal(),
		user:     user,
		Password: env.secret("SCHEMA_REGISTRY_PASSWORD"),
		OAuth:    env.registryOAuth(),
		IDs:      env.choice("SCHEMA_REGISTRY_IDS", "auto", "content", "global"),
		tls:      env.registryTLS(),
	}
	r.Roots = r.tls.Current().RootCAs
	r.loadedRoots = r.Roots

	if r.OAuth == nil && r.User == "" && r.Password.Reveal() != "" {
		env.problemf("SCHEMA_REGISTRY_PASSWORD is set without TAILRACE_SCHEMA_REGISTRY_USER")
	}
	isPlain := func(address string) bool { return strings.HasPrefix(strings.ToLower(address), "http://") }
	switch {
	case len(r.URLs) == 0:
		env.excludes("without "+prefix+"SCHEMA_REGISTRY_URL", slices.Concat(tlsSettings(registryTLS), oauthSettings(registryOAuth))...)
	case slices.ContainsFunc(r.URLs, isPlain):
		env.excludes("on an http:// address in "+prefix+"SCHEMA_REGISTRY_URL", tlsSettings(registryTLS)...)
	}
	return r
}

func (env *environment) registryURLs() []string {
	addresses := env.list("SCHEMA_REGISTRY_URL")
	for i, address := range addresses {
		addresses[i] = strings.TrimRight(address, "/")
		u, err := url.Parse(address)
		if err != nil || !isHTTP(u) || strings.ContainsAny(address, "@?#") {
			// Not quoted, since it may hold a password.
			env.problemf("SCHEMA_REGISTRY_URL: entry %d is not http[s]://host[:port][/path]; "+
				"credentials go in TAILRACE_SCHEMA_REGISTRY_USER and TAILRACE_SCHEMA_REGISTRY_PASSWORD", i+1)
		}
	}
	return addresses
}

// registryTLS also takes the authorities under their earlier name.
func (env *environment) registryTLS() TLS {
	const earlierName = "SCHEMA_REGISTRY_CA"
	t := env.clientTLS(registryTLS)
	authority := env.filledSecret(earlierName)
	if !env.given(earlierName) {
		return t
	}
	if env.given(registryTLS + "_CA") {
		env.problemf("%s and %s_CA are two names of one setting, and both are set: keep one", earlierName, prefix+registryTLS)
	}
	t.roots = env.authorities(earlierName, authority)
	t.sources = append(t.sources, authority)
	return t
}

// registryOAuth returns nil if none of its settings is used.
func (env *environment) registryOAuth() *OAuth {
	oauth := env.oauth(registryOAuth)
	if !slices.ContainsFunc(oauthSettings(registryOAuth), env.given) {
		return nil
	}
	env.checkOAuth(registryOAuth, "OAuth")
	env.excludes("with the "+prefix+registryOAuth+" settings", "SCHEMA_REGISTRY_USER", "SCHEMA_REGISTRY_PASSWORD")
	headers := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(oauth.Extensions)) {
		header, isKnown := extensionHeaders[key]
		if !isKnown {
			env.reject(registryOAuth+"_EXTENSIONS", key, "the registry takes only the keys logicalCluster and identityPoolId")
			continue
		}
		if strings.ContainsAny(oauth.Extensions[key], `"'=; `) {
			env.problemf("%s_EXTENSIONS: the value of %s is no id: leave out quotes, and separate the entries with commas", registryOAuth, key)
		}
		headers[header] = oauth.Extensions[key]
	}
	oauth.Extensions = headers
	return &oauth
}
