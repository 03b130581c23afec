package config

import (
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
	secrets := []Secret{s.Password.Secret, s.AWS.SecretAccessKey, s.AWS.SessionToken}
	secrets = append(secrets, s.OAuth.secrets()...)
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
	awsKeySettings   = []string{"KAFKA_AWS_ACCESS_KEY_ID", "KAFKA_AWS_SECRET_ACCESS_KEY", "KAFKA_AWS_SESSION_TOKEN"}
	awsSettings      = slices.Concat(awsKeySettings, []string{"KAFKA_AWS_CREDENTIALS"})
)

func (env *environment) security(named protocol) Security {
	before := len(env.problems)
	mechanism := env.choice("KAFKA_SASL_MECHANISM", "none", "plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws_msk_iam")
	mechanismValid := len(env.problems) == before
	username := env.filledSecret("KAFKA_SASL_USERNAME")
	accessKeyID := env.filledSecret("KAFKA_AWS_ACCESS_KEY_ID")
	s := Security{
		Username: username.Reveal(),
		username: username,
		Password: RotatingSecret{env.filledSecret("KAFKA_SASL_PASSWORD")},
		OAuth:    env.oauth("KAFKA_OAUTH"),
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
		env.excludes("while "+prefix+"KAFKA_SASL_MECHANISM is none", slices.Concat(passwordSettings, oauthSettings("KAFKA_OAUTH"), awsSettings)...)
	case "OAUTHBEARER":
		env.excludes("with "+chosen, slices.Concat(passwordSettings, awsSettings)...)
		env.checkOAuth("KAFKA_OAUTH", "OAUTHBEARER")
	case "AWS_MSK_IAM":
		env.excludes("with "+chosen, slices.Concat(passwordSettings, oauthSettings("KAFKA_OAUTH"))...)
		if s.AWS.DefaultChain {
			env.excludes("with "+prefix+"KAFKA_AWS_CREDENTIALS=default-chain", awsKeySettings...)
		} else {
			env.needs("AWS_MSK_IAM without "+prefix+"KAFKA_AWS_CREDENTIALS=default-chain", "KAFKA_AWS_ACCESS_KEY_ID", "KAFKA_AWS_SECRET_ACCESS_KEY")
		}
		if s.TLS == nil {
			env.problemf("KAFKA_TLS is false, or the brokers' prefix says so, and MSK takes IAM only over TLS: change that")
		}
	default:
		env.excludes("with "+chosen, slices.Concat(oauthSettings("KAFKA_OAUTH"), awsSettings)...)
		env.needs(s.Mechanism, passwordSettings...)
	}
}
