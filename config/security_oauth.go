package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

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

func (o OAuth) secrets() []Secret {
	return slices.Concat([]Secret{o.Token.Secret, o.ClientSecret.Secret}, o.TLS.sources)
}

// clientSettings names the settings of a group, such as KAFKA_OAUTH, without which no token can be fetched.
func clientSettings(group string) []string {
	return []string{group + "_TOKEN_URL", group + "_CLIENT_ID", group + "_CLIENT_SECRET"}
}

func endpointSettings(group string) []string {
	return append(clientSettings(group), group+"_SCOPE", group+"_CA")
}

func oauthSettings(group string) []string {
	return append(endpointSettings(group), group+"_TOKEN", group+"_EXTENSIONS")
}

// oauth reads a group of OAuth settings.
func (env *environment) oauth(group string) OAuth {
	authority := env.filledSecret(group + "_CA")
	return OAuth{
		Token:        RotatingSecret{env.filledSecret(group + "_TOKEN")},
		TokenURL:     env.secureURL(group + "_TOKEN_URL"),
		ClientID:     env.text(group+"_CLIENT_ID", ""),
		ClientSecret: RotatingSecret{env.filledSecret(group + "_CLIENT_SECRET")},
		Scopes:       strings.Fields(env.text(group+"_SCOPE", "")),
		TLS:          TLS{roots: env.authorities(group+"_CA", authority), sources: []Secret{authority}},
		Extensions:   env.extensions(group + "_EXTENSIONS"),
	}
}

// checkOAuth wants either a token or the means to fetch one. Its errors call the login by the given name.
func (env *environment) checkOAuth(group, login string) {
	token := group + "_TOKEN"
	if env.given(token) {
		env.excludes("with "+prefix+token, endpointSettings(group)...)
		return
	}
	env.needs(login+" without "+prefix+token+"_FILE", clientSettings(group)...)
}

// The grammar is RFC 7628's, which keeps the key "auth" for the token.
var extensionPattern = regexp.MustCompile(`^([A-Za-z]+) *= *([ -~]+)$`)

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
