package config

import (
	"strings"
	"testing"
)

func TestRegistrySettings(t *testing.T) {
	for setting, want := range map[string]string{
		"URL=localhost:8081":                "http[s]://",
		"URL=https://ada:private@localhost": "TAILRACE_SCHEMA_REGISTRY_USER",
		"PASSWORD=private":                  "without TAILRACE_SCHEMA_REGISTRY_USER",
		"CA_FILE=decoding.go":               "PEM",
		"IDS=long":                          "content or global",
	} {
		_, _, err := Load([]string{"TAILRACE_SCHEMA_REGISTRY_" + setting})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
	cfg, _, err := Load([]string{"TAILRACE_SCHEMA_REGISTRY_URL=http://a/apis/registry/v2/, https://b:8081"})
	if got := strings.Join(cfg.Decoding.Registry.URLs, " "); err != nil || got != "http://a/apis/registry/v2 https://b:8081" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRegistrySettingsThatConflict(t *testing.T) {
	const url = "URL=https://registry "
	const client = url + "OAUTH_TOKEN_URL=https://idp/token OAUTH_CLIENT_ID=tailrace OAUTH_CLIENT_SECRET=hunter2 "
	for settings, want := range map[string]string{
		client + "USER=ada":                                           "REGISTRY_USER is set, and has no effect with the TAILRACE_SCHEMA_REGISTRY_OAUTH settings",
		client + "OAUTH_TOKEN=hunter2":                                "OAUTH_TOKEN_URL is set, and has no effect with TAILRACE_SCHEMA_REGISTRY_OAUTH_TOKEN",
		client + "OAUTH_EXTENSIONS=cluster=a":                         "only the keys logicalCluster and identityPoolId",
		client + `OAUTH_EXTENSIONS=logicalCluster="a"`:                "the value of logicalCluster is no id",
		client + "OAUTH_EXTENSIONS=logicalCluster=a;identityPoolId=b": "the value of logicalCluster is no id",
		url + "OAUTH_CLIENT_SECRET=hunter2":                           "OAUTH_TOKEN_URL is not set",
		url + "OAUTH_TOKEN_URL=http://idp/token":                      "must be an https URL",
		url + "TLS_KEY=hunter2":                                       "REGISTRY_TLS_CERT is not set, and mutual TLS needs it",
		url + "TLS_CERT=hunter2 TLS_KEY=hunter2":                      "REGISTRY_TLS_CERT holds no certificate",
		url + "TLS_CA=a CA_FILE=decoding.go":                          "two names of one setting",
		"URL=https://a,http://b TLS_SERVER_NAME=a":                    "has no effect on an http:// address",
		"OAUTH_TOKEN=hunter2":                                         "has no effect without TAILRACE_SCHEMA_REGISTRY_URL",
	} {
		var environ []string
		for setting := range strings.FieldsSeq(settings) {
			environ = append(environ, "TAILRACE_SCHEMA_REGISTRY_"+setting)
		}
		_, _, err := Load(environ)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
