package config

import (
	"slices"
	"strings"
)

// protocol is the security protocol that Kafka writes before a listener's address. It is empty if the brokers have none.
type protocol string

var protocols = []protocol{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

func (p protocol) hasTLS() bool  { return strings.HasSuffix(string(p), "SSL") }
func (p protocol) hasSASL() bool { return strings.HasPrefix(string(p), "SASL") }

// describe begins an error about settings that contradict the protocol.
func (p protocol) describe() string { return "KAFKA_BROKERS has the prefix " + string(p) + "://" }

// brokers returns the addresses without their prefixes, and the protocol that those name.
// Its errors quote no entry, since what was mistaken for an address may be a URL with a password.
func (env *environment) brokers(name string) (addresses []string, named protocol) {
	for i, entry := range env.list(name) {
		address := entry
		if scheme, rest, hasScheme := strings.Cut(entry, "://"); hasScheme {
			address = rest
			given := protocol(strings.ToUpper(scheme))
			switch {
			case !slices.Contains(protocols, given):
				env.problemf("%s: the prefix of entry %d is not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL: give host:port alone", name, i+1)
			case named != "" && given != named:
				env.problemf("%s has both %s:// and %s://: give the addresses of one listener", name, named, given)
			default:
				named = given
			}
		}
		if !isBrokerAddress(address) {
			env.problemf("%s: entry %d is not host:port; separate entries with commas, and leave out any path or credentials", name, i+1)
		}
		addresses = append(addresses, address)
	}
	return addresses, named
}

func isBrokerAddress(address string) bool {
	if address != "" && !strings.Contains(address, ":") {
		address += ":9092"
	}
	return isHostPort(address)
}

// checkProtocol refuses settings that contradict the brokers' prefix, since it cannot tell which is meant.
func (env *environment) checkProtocol(named protocol, s Security) {
	if named == "" {
		return
	}
	switch {
	case named.hasTLS() && s.TLS == nil:
		env.problemf("%s, which means TLS, and %sKAFKA_TLS is false: change one of them", named.describe(), prefix)
	case !named.hasTLS() && s.TLS != nil:
		env.problemf("%s, which means no TLS, and %sKAFKA_TLS or one of its settings turns TLS on: "+
			"unset those, or give the brokers' TLS listener", named.describe(), prefix)
	}
	switch {
	case named.hasSASL() && s.Mechanism == "":
		env.problemf("%s, which needs a login: set %sKAFKA_SASL_MECHANISM and its credentials", named.describe(), prefix)
	case !named.hasSASL() && s.Mechanism != "":
		env.problemf("%s, which takes no login, and %sKAFKA_SASL_MECHANISM is set: "+
			"unset it, or give the brokers' SASL_%s listener", named.describe(), prefix, named)
	}
}
