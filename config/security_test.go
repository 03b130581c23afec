package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func loadSecurity(settings string) (Security, error) {
	var environ []string
	for _, setting := range strings.Fields(settings) {
		environ = append(environ, prefix+"KAFKA_"+setting)
	}
	cfg, _, err := Load(environ)
	return cfg.Kafka.Security, err
}

func TestTLSIsOnWhereThereAreCredentials(t *testing.T) {
	const login = "SASL_MECHANISM=plain SASL_USERNAME=a SASL_PASSWORD=hunter2"
	for settings, want := range map[string]bool{"": false, "TLS=true": true, "TLS_SERVER_NAME=a": true, login: true, login + " TLS=false": false} {
		s, err := loadSecurity(settings)
		if err != nil || (s.TLS != nil) != want {
			t.Errorf("%q: got %+v, %v", settings, s, err)
		}
		encoded, _ := json.Marshal(s)
		if printed := fmt.Sprintf("%v %+v %#v %s", s, s, s, encoded); strings.Contains(printed, "hunter2") {
			t.Errorf("the password is in %s", printed)
		}
	}
}

func TestEverySecurityFaultIsNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"SASL_MECHANISM=gssapi SASL_USERNAME=a TLS=maybe":                                    "SASL_MECHANISM TLS",
		"SASL_USERNAME=a SASL_PASSWORD=hunter2":                                              "SASL_PASSWORD SASL_USERNAME",
		"SASL_MECHANISM=SCRAM-SHA-512 OAUTH_TOKEN=hunter2":                                   "OAUTH_TOKEN SASL_PASSWORD SASL_USERNAME",
		"SASL_MECHANISM=plain SASL_USERNAME=a SASL_PASSWORD_FILE=/dev/null":                  "SASL_PASSWORD_FILE",
		"SASL_MECHANISM=plain SASL_USERNAME=a SASL_PASSWORD_FILE=hunter2":                    "SASL_PASSWORD_FILE",
		"SASL_MECHANISM=oauthbearer OAUTH_TOKEN_URL=http://a:hunter2@idp.test":               "OAUTH_CLIENT_ID OAUTH_CLIENT_SECRET OAUTH_TOKEN_URL",
		"SASL_MECHANISM=oauthbearer OAUTH_TOKEN=a OAUTH_CLIENT_ID=b":                         "OAUTH_CLIENT_ID",
		"SASL_MECHANISM=oauthbearer OAUTH_TOKEN=a OAUTH_EXTENSIONS=auth=hunter2,":            "OAUTH_EXTENSIONS",
		"SASL_MECHANISM=aws_msk_iam TLS=false":                                               "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY TLS",
		"SASL_MECHANISM=aws_msk_iam AWS_CREDENTIALS=default-chain AWS_SESSION_TOKEN=hunter2": "AWS_SESSION_TOKEN",
		"TLS=false TLS_SERVER_NAME=a":                                                        "TLS_SERVER_NAME",
		"TLS_CA=ca.pem TLS_KEY=hunter2":                                                      "TLS_CA TLS_CERT",
	} {
		_, err := loadSecurity(settings)
		var named []string
		for _, match := range regexp.MustCompile(`(?m)^TAILRACE_KAFKA_(\w+)`).FindAllStringSubmatch(fmt.Sprint(err), -1) {
			named = append(named, match[1])
		}
		if slices.Sort(named); strings.Join(named, " ") != want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: want faults of %s, got:\n%v", settings, want, err)
		}
	}
}
