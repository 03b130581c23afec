package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Security says how connections to Kafka are encrypted and authenticated. docs/kafka.md explains
// each setting.
type Security struct {
	// TLS is nil if connections are not encrypted.
	TLS *TLS
	// Mechanism is SASL's name for it, such as "SCRAM-SHA-512", or empty.
	Mechanism string
	Username  string
	Password  RotatingSecret
	OAuth     OAuth
	AWS       AWS

	username Secret
}

// OAuth has either a Token or the means to fetch one.
type OAuth struct {
	Token        RotatingSecret
	TokenURL     *url.URL
	ClientID     string
	ClientSecret RotatingSecret
	Scopes       []string
	// TLS is for the token endpoint.
	TLS        TLS
	Extensions map[string]string
}

// AWS has either an access key or the choice of the default credential chain.
type AWS struct {
	DefaultChain                  bool
	AccessKeyID                   string
	SecretAccessKey, SessionToken Secret

	accessKeyID Secret
}

// Login returns the user and the password, as their files have them now.
func (s Security) Login() (user, password string) {
	return s.username.followOr(s.Username), s.Password.Reveal()
}

// Key returns the access key, as its files have it now.
func (a AWS) Key() (id, secret, sessionToken string) {
	return a.accessKeyID.followOr(a.AccessKeyID), a.SecretAccessKey.Reveal(), a.SessionToken.Reveal()
}

// NoteAccepted records that a broker has let Tailrace in.
func (s Security) NoteAccepted() {
	for _, secret := range s.secrets() {
		secret.NoteAccepted()
	}
}

// MayBeRotating reports whether a refused handshake is worth repeating, because one of its secrets or certificates may be rotating.
func (s Security) MayBeRotating() bool { return slices.ContainsFunc(s.secrets(), Secret.MayBeRotating) }

func (s Security) secrets() []Secret {
	secrets := []Secret{s.Password.Secret, s.OAuth.Token.Secret, s.OAuth.ClientSecret.Secret, s.AWS.SecretAccessKey, s.AWS.SessionToken}
	secrets = append(secrets, s.OAuth.TLS.sources...)
	if s.TLS != nil {
		secrets = append(secrets, s.TLS.sources...)
	}
	return secrets
}

// given reports whether a setting or its _FILE variant is set, even to something invalid.
func (env *environment) given(name string) bool {
	return env.values[name] != "" || env.values[name+"_FILE"] != ""
}

// needs reports each of the settings that is not set.
func (env *environment) needs(reason string, names ...string) {
	for _, name := range names {
		if !env.given(name) {
			env.problemf("%s is not set, and %s needs it", name, reason)
		}
	}
}

// excludes reports each of the settings that is set.
func (env *environment) excludes(reason string, names ...string) {
	for _, name := range names {
		if env.given(name) {
			env.problemf("%s is set, and has no effect %s: change one of them", name, reason)
		}
	}
}

var (
	passwordSettings = []string{"KAFKA_SASL_USERNAME", "KAFKA_SASL_PASSWORD"}
	clientSettings   = []string{"KAFKA_OAUTH_TOKEN_URL", "KAFKA_OAUTH_CLIENT_ID", "KAFKA_OAUTH_CLIENT_SECRET"}
	endpointSettings = slices.Concat(clientSettings, []string{"KAFKA_OAUTH_SCOPE", "KAFKA_OAUTH_CA"})
	oauthSettings    = slices.Concat(endpointSettings, []string{"KAFKA_OAUTH_TOKEN", "KAFKA_OAUTH_EXTENSIONS"})
	awsKeySettings   = []string{"KAFKA_AWS_ACCESS_KEY_ID", "KAFKA_AWS_SECRET_ACCESS_KEY", "KAFKA_AWS_SESSION_TOKEN"}
	awsSettings      = slices.Concat(awsKeySettings, []string{"KAFKA_AWS_CREDENTIALS"})

	// The grammar is RFC 7628's, which keeps the key "auth" for the token.
	extensionPattern = regexp.MustCompile(`^([A-Za-z]+) *= *([ -~]+)$`)
)

func (env *environment) security(named protocol) Security {
	before := len(env.problems)
	mechanism := env.choice("KAFKA_SASL_MECHANISM", "none", "plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws_msk_iam")
	mechanismValid := len(env.problems) == before
	username := env.filledSecret("KAFKA_SASL_USERNAME")
	accessKeyID := env.filledSecret("KAFKA_AWS_ACCESS_KEY_ID")
	oauthCA := env.filledSecret("KAFKA_OAUTH_CA")
	s := Security{
		Username: username.Reveal(),
		username: username,
		Password: RotatingSecret{env.filledSecret("KAFKA_SASL_PASSWORD")},
		OAuth: OAuth{
			Token:        RotatingSecret{env.filledSecret("KAFKA_OAUTH_TOKEN")},
			TokenURL:     env.secureURL("KAFKA_OAUTH_TOKEN_URL"),
			ClientID:     env.text("KAFKA_OAUTH_CLIENT_ID", ""),
			ClientSecret: RotatingSecret{env.filledSecret("KAFKA_OAUTH_CLIENT_SECRET")},
			Scopes:       strings.Fields(env.text("KAFKA_OAUTH_SCOPE", "")),
			TLS:          TLS{roots: env.authorities("KAFKA_OAUTH_CA", oauthCA), sources: []Secret{oauthCA}},
			Extensions:   env.extensions("KAFKA_OAUTH_EXTENSIONS"),
		},
		AWS: AWS{
			DefaultChain:    env.choice("KAFKA_AWS_CREDENTIALS", "static", "default-chain") == "default-chain",
			AccessKeyID:     accessKeyID.Reveal(),
			accessKeyID:     accessKeyID,
			SecretAccessKey: env.secret("KAFKA_AWS_SECRET_ACCESS_KEY"),
			SessionToken:    env.secret("KAFKA_AWS_SESSION_TOKEN"),
		},
	}
	if mechanism != "none" {
		s.Mechanism = strings.ToUpper(mechanism)
	}
	// A password goes unencrypted only if the user has said so.
	impliesTLS := named.hasTLS() || named == "" && s.Mechanism != ""
	s.TLS = env.kafkaTLS(impliesTLS)
	if mechanismValid {
		env.checkProtocol(named, s)
		env.checkMechanism(s)
	}
	return s
}

// checkMechanism refuses credentials that would be ignored, since their owner believes them in use.
func (env *environment) checkMechanism(s Security) {
	chosen := prefix + "KAFKA_SASL_MECHANISM=" + s.Mechanism
	switch s.Mechanism {
	case "":
		env.excludes("while "+prefix+"KAFKA_SASL_MECHANISM is none", slices.Concat(passwordSettings, oauthSettings, awsSettings)...)
	case "OAUTHBEARER":
		env.excludes("with "+chosen, slices.Concat(passwordSettings, awsSettings)...)
		if env.given("KAFKA_OAUTH_TOKEN") {
			env.excludes("with "+prefix+"KAFKA_OAUTH_TOKEN", endpointSettings...)
		} else {
			env.needs("OAUTHBEARER without "+prefix+"KAFKA_OAUTH_TOKEN_FILE", clientSettings...)
		}
	case "AWS_MSK_IAM":
		env.excludes("with "+chosen, slices.Concat(passwordSettings, oauthSettings)...)
		if s.AWS.DefaultChain {
			env.excludes("with "+prefix+"KAFKA_AWS_CREDENTIALS=default-chain", awsKeySettings...)
		} else {
			env.needs("AWS_MSK_IAM without "+prefix+"KAFKA_AWS_CREDENTIALS=default-chain", "KAFKA_AWS_ACCESS_KEY_ID", "KAFKA_AWS_SECRET_ACCESS_KEY")
		}
		if s.TLS == nil {
			env.problemf("KAFKA_TLS is false, or the brokers' prefix says so, and MSK takes IAM only over TLS: change that")
		}
	default:
		env.excludes("with "+chosen, slices.Concat(oauthSettings, awsSettings)...)
		env.needs(s.Mechanism, passwordSettings...)
	}
}

func (env *environment) extensions(name string) map[string]string {
	extensions := map[string]string{}
	for i, item := range env.list(name) {
		parts := extensionPattern.FindStringSubmatch(item)
		if parts == nil || parts[1] == "auth" || extensions[parts[1]] != "" {
			env.problemf("%s: entry %d must be key=value in ASCII, with a key of letters that comes once and is not auth", name, i+1)
			continue
		}
		extensions[parts[1]] = parts[2]
	}
	return extensions
}
