package config

import "regexp"

var acceptedGapPattern = regexp.MustCompile(`^[a-zA-Z0-9._-]+:[0-9a-f]{12}$`)

func (env *environment) acceptedGaps(name string) []string {
	entries := env.list(name)
	for _, entry := range entries {
		if !acceptedGapPattern.MatchString(entry) {
			env.reject(name, entry, "copy the value from the error that reported the gap; there is none that accepts every gap")
		}
	}
	return entries
}
