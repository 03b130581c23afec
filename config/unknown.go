package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// serviceVariables match, as NAME=value, what Kubernetes gives every pod for each Service of its namespace. They begin with the
// Service's name, so that one called tailrace-kafka makes TAILRACE_KAFKA_PORT. The value tells those from a user's guess, such as TAILRACE_ADMIN_PORT=9090.
var serviceVariables = regexp.MustCompile(`^(\w+_)?(` +
	`SERVICE_HOST=(\d+(\.\d+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)|` +
	`SERVICE_PORT(_\w+)?=\d+|` +
	`PORT=(tcp|udp|sctp)://.+|` +
	`PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=.+)$`)

// unknown returns a warning for each variable that is neither a setting nor injected by Kubernetes.
// These are not errors, so that the settings of a later release do not stop an earlier one.
func (env *environment) unknown() (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(env.values)) {
		if slices.Contains(env.known, name) || serviceVariables.MatchString(name+"="+env.values[name]) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%q is not a setting and is ignored; the nearest is %s", prefix+name, prefix+nearest(name, env.known)))
	}
	return warnings
}
