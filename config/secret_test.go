package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

func TestSecretComesFromAVariableOrAFileAndIsNeverPrinted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("\ufeffhunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, pair := range []string{"TAILRACE_S=hunter2", "TAILRACE_S_FILE=" + path} {
		env := newEnvironment([]string{pair})
		secret := env.secret("S")
		if secret.Reveal() != "hunter2" || len(env.problems) > 0 {
			t.Errorf("%s gave %q, %v", pair, secret.Reveal(), env.problems)
		}
		encoded, err := json.Marshal(secret)
		if printed := fmt.Sprintf("%s %v %#[2]v %+v %s", secret, secret, struct{ s Secret }{secret}, encoded); err != nil || strings.Contains(printed, "hunter2") {
			t.Errorf("printed as %s, %v", printed, err)
		}
	}
	for _, pairs := range [][]string{{"TAILRACE_S_FILE=hunter2"}, {"TAILRACE_S=hunter2", "TAILRACE_S_FILE=" + path}} {
		env := newEnvironment(pairs)
		if env.secret("S"); len(env.problems) != 1 || strings.Contains(env.problems[0].Error(), "hunter2") {
			t.Errorf("%q gave %v", pairs, env.problems)
		}
	}
}

// mountedSecret is a folder that changes as Kubernetes changes a Secret's volume.
type mountedSecret struct {
	t   *testing.T
	dir string
}

func mountSecret(t *testing.T, value string) (m mountedSecret, path string) {
	m = mountedSecret{t, t.TempDir()}
	m.replace(value)
	path = filepath.Join(m.dir, "key")
	m.must(os.Symlink("..data/key", path))
	return m, path
}

func (m mountedSecret) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m mountedSecret) replace(value string) {
	version := m.t.TempDir()
	m.must(os.WriteFile(filepath.Join(version, "key"), []byte(value), 0o600))
	m.must(os.Symlink(version, filepath.Join(m.dir, "..data_tmp")))
	m.must(os.Rename(filepath.Join(m.dir, "..data_tmp"), filepath.Join(m.dir, "..data")))
}

func TestSecretFollowsItsFileAndOutlastsAMissingOrEmptyOne(t *testing.T) {
	mount, path := mountSecret(t, "first")
	cfg, _, err := Load([]string{"TAILRACE_ADMIN_TOKEN_FILE=" + path})
	mount.must(err)
	steps := []struct {
		name   string
		change func()
		want   string
	}{
		{"swapped", func() { mount.replace("second\n") }, "second"},
		{"empty", func() { mount.replace("\n") }, "second"},
		{"missing", func() { mount.must(os.Remove(filepath.Join(mount.dir, "..data"))) }, "second"},
		{"back", func() { mount.replace("third") }, "third"},
	}
	for _, step := range steps {
		step.change()
		if got := cfg.Admin.Token.Reveal(); got != step.want {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
	}
	if printed := fmt.Sprintf("%+v %#[1]v", cfg); strings.Contains(printed, "third") {
		t.Errorf("printed as %s", printed)
	}
}

func TestNamesAreRotatedWithTheirSecrets(t *testing.T) {
	mount, path := mountSecret(t, "first")
	cfg, _, _ := Load([]string{ // the error is about the mechanism, which is not set
		"TAILRACE_KAFKA_SASL_USERNAME_FILE=" + path, "TAILRACE_KAFKA_AWS_ACCESS_KEY_ID_FILE=" + path, "TAILRACE_SCHEMA_REGISTRY_USER_FILE=" + path,
	})
	mount.replace("second")
	kafkaUser, _ := cfg.Kafka.Security.Login()
	keyID, _, _ := cfg.Kafka.Security.AWS.Key()
	registryUser, _ := cfg.Decoding.Registry.Login()
	if kafkaUser != "second" || keyID != "second" || registryUser != "second" {
		t.Errorf("got %q, %q and %q", kafkaUser, keyID, registryUser)
	}
}

func TestMaskKeyNeverChanges(t *testing.T) {
	const key = "0123456789abcdef"
	mount, path := mountSecret(t, key)
	environ := []string{"TAILRACE_MASK_COLUMNS=users=email", "TAILRACE_MASK_KEY_FILE=" + path}
	cfg, _, err := Load(environ)
	mount.must(err)
	again, _, err := Load(environ)
	mount.must(err)
	if !reflect.DeepEqual(cfg.TableFor("users"), again.TableFor("users")) {
		t.Error("the same settings gave different options")
	}
	mount.replace("another key, of enough bytes")
	if got := cfg.TableFor("users").MaskKey.Reveal(); got != key {
		t.Errorf("the key became %q", got)
	}
}

func TestOnlyAnAcceptedFileMayBeRotating(t *testing.T) {
	_, path := mountSecret(t, "first")
	for pair, want := range map[string]bool{"TAILRACE_S=first": false, "TAILRACE_S_FILE=" + path: true} {
		secret := newEnvironment([]string{pair}).secret("S")
		duplicate := secret
		before := duplicate.MayBeRotating()
		secret.NoteAccepted()
		if after := duplicate.MayBeRotating(); before || after != want {
			t.Errorf("%s: %t before a login and %t after it", pair, before, after)
		}
	}
}

// A second read of a named pipe would wait for ever.
func TestSecretInAPipeIsReadOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(path, []byte("once"), 0o600) }() // a failure shows as a wrong value
	secret := newEnvironment([]string{"TAILRACE_S_FILE=" + path}).secret("S")
	if secret.file != nil || secret.Reveal() != "once" {
		t.Error("the pipe is followed, or was not read")
	}
}
