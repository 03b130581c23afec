package config

import (
	"crypto/x509"
	"net/url"
	"os"
	"strings"
)

// Decoding says how Kafka records are read.
type Decoding struct {
	// Placeholder is what the connector sends for an unchanged TOAST value.
	Placeholder string
	// FlattenedPrefix begins the names of the fields and headers that flattening adds.
	FlattenedPrefix string
	Registry        Registry
}

// Registry says where Avro schemas are found.
type Registry struct {
	// URLs are the addresses of one registry. They hold no credentials.
	URLs     []string
	User     string
	Password Secret
	// Roots, if not nil, replace the system's certificate authorities.
	Roots *x509.CertPool
	// IDs is the kind of Apicurio id that precedes a payload: "auto", "content" or "global".
	IDs string

	user Secret
}

// Login returns the user and the password, as their files have them now.
func (r Registry) Login() (user, password string) {
	return r.user.followOr(r.User), r.Password.Reveal()
}

func (env *environment) decoding() Decoding {
	return Decoding{
		Placeholder:     env.text("UNAVAILABLE_VALUE_PLACEHOLDER", "__debezium_unavailable_value"),
		FlattenedPrefix: env.text("FLATTENED_PREFIX", "__"),
		Registry:        env.registry(),
	}
}

func (env *environment) registry() Registry {
	user := env.filledSecret("SCHEMA_REGISTRY_USER")
	r := Registry{
		URLs:     env.list("SCHEMA_REGISTRY_URL"),
		User:     user.Reveal(),
		user:     user,
		Password: env.secret("SCHEMA_REGISTRY_PASSWORD"),
		IDs:      env.choice("SCHEMA_REGISTRY_IDS", "auto", "content", "global"),
	}
	for i, address := range r.URLs {
		r.URLs[i] = strings.TrimRight(address, "/")
		u, err := url.Parse(address)
		if err != nil || !isHTTP(u) || strings.ContainsAny(address, "@?#") {
			// Not quoted, since it may hold a password.
			env.problemf("SCHEMA_REGISTRY_URL: entry %d is not http[s]://host[:port][/path]; "+
				"credentials go in TAILRACE_SCHEMA_REGISTRY_USER and TAILRACE_SCHEMA_REGISTRY_PASSWORD", i+1)
		}
	}
	if r.User == "" && r.Password.Reveal() != "" {
		env.problemf("SCHEMA_REGISTRY_PASSWORD is set without TAILRACE_SCHEMA_REGISTRY_USER")
	}
	if path := env.text("SCHEMA_REGISTRY_CA_FILE", ""); path != "" {
		r.Roots = x509.NewCertPool()
		pem, err := os.ReadFile(path)
		loaded := err == nil && r.Roots.AppendCertsFromPEM(pem)
		if !loaded {
			env.reject("SCHEMA_REGISTRY_CA_FILE", path, "name a readable file of certificates in PEM")
		}
	}
	return r
}
