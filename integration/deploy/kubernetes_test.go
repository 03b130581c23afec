package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/config"
)

// pod has what Tailrace's settings must agree with. ../kubernetes checks the manifests against the API.
type pod struct {
	GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
	Containers   []struct {
		Env   []struct{ Name, Value string }
		Ports []struct {
			Number int `yaml:"containerPort"`
		}
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Resources struct{ Limits struct{ Memory string } }
		Mounts    []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

// volumeFiles returns each volume's files: those of the ConfigMap, and those of the Secret that the manual creates.
func volumeFiles(t *testing.T) map[string]map[string]string {
	var tables struct{ Data map[string]string }
	load(t, "deploy/kubernetes/configmap.yaml", &tables)
	secrets := map[string]string{}
	for _, key := range captures(`--from-file=([\w-]+)`, read(t, "docs/deployment.md")) {
		secrets[key] = "postgres://tailrace:secret@db/warehouse" // which is as good a password as any
	}
	return map[string]map[string]string{"tables": tables.Data, "secrets": secrets}
}

// settingsOf loads the container's environment, with its volumes mounted under a temporary root.
func settingsOf(t *testing.T, p pod) config.Config {
	container := p.Containers[0]
	root := t.TempDir()
	volumes := volumeFiles(t)
	for _, mount := range container.Mounts {
		must(t, os.MkdirAll(filepath.Join(root, mount.Path), 0o700))
		for name, contents := range volumes[mount.Name] {
			must(t, os.WriteFile(filepath.Join(root, mount.Path, name), []byte(contents), 0o600))
		}
	}
	// These come from the Service.
	environ := []string{
		"TAILRACE_SERVICE_HOST=10.0.0.11", "TAILRACE_SERVICE_PORT=8080", "TAILRACE_SERVICE_PORT_ADMIN=8080", "TAILRACE_PORT=tcp://10.0.0.11:8080",
		"TAILRACE_PORT_8080_TCP=tcp://10.0.0.11:8080", "TAILRACE_PORT_8080_TCP_PROTO=tcp", "TAILRACE_PORT_8080_TCP_PORT=8080", "TAILRACE_PORT_8080_TCP_ADDR=10.0.0.11",
	}
	for _, variable := range container.Env {
		if strings.HasSuffix(variable.Name, "_FILE") {
			variable.Value = filepath.Join(root, variable.Value)
		}
		environ = append(environ, variable.Name+"="+variable.Value)
	}
	cfg, warnings, err := config.Load(environ)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	must(t, cfg.Kafka.Check())
	return cfg
}

func TestPodFitsItsSettings(t *testing.T) {
	var deployment struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	load(t, "deploy/kubernetes/deployment.yaml", &deployment)
	p := deployment.Spec.Template.Spec
	container := p.Containers[0]
	cfg := settingsOf(t, p)

	if want := fmt.Sprintf(":%d", container.Ports[0].Number); cfg.Admin.Addr != want {
		t.Errorf("Tailrace listens on %s, and the probes go to %s", cfg.Admin.Addr, want)
	}
	if paths := []string{container.Liveness.Get.Path, container.Readiness.Get.Path}; !slices.Equal(paths, []string{"/healthz", "/readyz"}) {
		t.Errorf("the probes request %q", paths)
	}

	const commitAndLeave = 15 * time.Second
	if grace := time.Duration(p.GraceSeconds) * time.Second; grace <= cfg.ShutdownTimeout+commitAndLeave {
		t.Errorf("a grace period of %s is too short for a shutdown timeout of %s", grace, cfg.ShutdownTimeout)
	}

	var limitMiB int64
	_, err := fmt.Sscanf(container.Resources.Limits.Memory, "%dMi", &limitMiB)
	must(t, err)
	if least := cfg.BufferBytes*5/4 + 256<<20; limitMiB<<20 < least {
		t.Errorf("the memory limit is %d MiB, and the buffer needs %d", limitMiB, least>>20)
	}
}
