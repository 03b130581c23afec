package config

import (
	"errors"
	"os"
	"strings"
)

// Secret is a setting that is never printed, by any verb or encoder.
type Secret struct {
	// A pointer, because fmt prints the fields of a Secret that it finds in an unexported field.
	value *string
}

// NewSecret wraps a value.
func NewSecret(value string) Secret { return Secret{&value} }

// Reveal returns the value, which is empty if the setting is not set.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

func (Secret) String() string { return "(secret)" }

// MarshalText hides the value from encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// secret reads a variable, or the file that the variable's _FILE variant names.
func (env *environment) secret(name string) Secret {
	value := env.text(name, "")
	path := env.text(name+"_FILE", "")
	if path == "" {
		return NewSecret(value)
	}
	if value != "" {
		env.problemf("%s and %s_FILE are both set: keep one", name, prefix+name)
		return NewSecret(value)
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		// The path is left out, in case it is the secret itself in the wrong variable.
		env.problemf("%s_FILE does not name a file that can be read: %w", name, errors.Unwrap(err))
	}
	return NewSecret(secretFromFile(contents))
}

// secretFromFile strips the byte order mark and the white space that editors add.
func secretFromFile(contents []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(contents), "\ufeff"))
}
