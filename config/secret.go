package config

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
)

// Secret is a setting that is never printed, by any verb or encoder. One that came from a file
// follows that file, so call Reveal at each use and do not keep the result.
type Secret struct {
	// These are pointers, because fmt prints the fields of a Secret that it finds in an unexported field.
	// A secret has either a value, which never changes, or a file.
	value *string
	file  *secretFile
}

// secretFile is shared by all copies of a Secret.
type secretFile struct {
	path     string
	last     atomic.Pointer[string]
	accepted atomic.Bool
}

// NewSecret wraps a value.
func NewSecret(value string) Secret { return Secret{value: &value} }

// Reveal returns the value, which is empty if the setting is not set. It reads the secret's file again, if it has one.
// While that file is missing or empty, it returns the last value read.
func (s Secret) Reveal() string {
	switch {
	case s.file != nil:
		return s.file.read()
	case s.value != nil:
		return *s.value
	}
	return ""
}

// NoteAccepted records that a login with the secret has succeeded.
func (s Secret) NoteAccepted() {
	if s.file != nil {
		s.file.accepted.Store(true)
	}
}

// MayBeRotating reports whether a refused login is worth repeating: the secret comes from a file, and has been
// accepted before. A server and a file never get a new secret at the same moment.
func (s Secret) MayBeRotating() bool { return s.file != nil && s.file.accepted.Load() }

func (Secret) String() string { return "(secret)" }

// MarshalText hides the value from encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// frozen returns a secret that keeps the present value. Frozen secrets with equal values are deeply equal.
func (s Secret) frozen() Secret { return NewSecret(s.Reveal()) }

// followOr returns what the secret's file holds now, or fixed if it has no file. It serves the names that are
// replaced together with a secret, such as an API key, and that Config has as plain strings.
func (s Secret) followOr(fixed string) string {
	if s.file == nil {
		return fixed
	}
	return s.file.read()
}

// read opens the file by its path each time, since Kubernetes replaces a secret by swapping a link in that path.
func (f *secretFile) read() string {
	contents, err := os.ReadFile(f.path)
	value := secretFromFile(contents)
	if err != nil || value == "" {
		return *f.last.Load()
	}
	f.last.Store(&value)
	return value
}

// RotatingSecret adds nothing to Secret, which follows its file too. It remains as the type of some fields of Security.
type RotatingSecret struct{ Secret }

// Current is the earlier name of Reveal.
//
// Deprecated: Use Reveal.
func (s RotatingSecret) Current() string { return s.Reveal() }

// secret reads a variable, or the file that the variable's _FILE variant names.
func (env *environment) secret(name string) Secret {
	value := env.verbatim(name, "")
	if isQuoted(value) {
		env.warnf("%s begins with a quote, which is taken as a part of its value: %s", name, quotesCause)
	}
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
	value = secretFromFile(contents)
	if !isRegularFile(path) { // a pipe can be read only once
		return NewSecret(value)
	}
	file := &secretFile{path: path}
	file.last.Store(&value)
	return Secret{file: file}
}

// filledSecret is secret for a setting whose file must not be empty at the start.
func (env *environment) filledSecret(name string) Secret {
	before := len(env.problems)
	secret := env.secret(name)
	if !env.given(name) || len(env.problems) > before {
		return Secret{}
	}
	if secret.Reveal() == "" {
		env.problemf("%s_FILE names an empty file", name)
	}
	return secret
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// secretFromFile strips the byte order mark and the white space that editors add.
func secretFromFile(contents []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(contents), "\ufeff"))
}
