// Package kubernetes checks deploy/kubernetes against the API's own types. It is a module of its own, so that
// those stay out of Tailrace's go.mod. The tests in ../deploy load the manifests' settings.
package kubernetes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const folder = "../../deploy/kubernetes"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// decode refuses unknown, repeated and wrongly cased fields, with the libraries that the API server uses for that.
func decode(text []byte, into runtime.Object) error {
	asJSON, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return err
	}
	faults, err := json.UnmarshalStrict(asJSON, into)
	return errors.Join(append(faults, err)...)
}

type manifests struct {
	deployment apps.Deployment
	service    core.Service
	tables     core.ConfigMap
	budget     policy.PodDisruptionBudget
}

// load decodes every file of the folder, each as the kind that it is named after.
func load(t *testing.T) (m manifests) {
	t.Helper()
	objects := map[schema.GroupVersionKind]runtime.Object{
		apps.SchemeGroupVersion.WithKind("Deployment"):            &m.deployment,
		core.SchemeGroupVersion.WithKind("Service"):               &m.service,
		core.SchemeGroupVersion.WithKind("ConfigMap"):             &m.tables,
		policy.SchemeGroupVersion.WithKind("PodDisruptionBudget"): &m.budget,
	}
	for kind, object := range objects {
		text, err := os.ReadFile(filepath.Join(folder, strings.ToLower(kind.Kind)+".yaml"))
		must(t, err)
		must(t, decode(text, object))
		if got := object.GetObjectKind().GroupVersionKind(); got != kind {
			t.Errorf("got %s, want %s", got, kind)
		}
	}
	files, err := os.ReadDir(folder)
	must(t, err)
	if len(files) != len(objects) {
		t.Fatalf("%d of %d files are checked", len(objects), len(files))
	}
	return m
}

func TestMistakesAreRefused(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(folder, "deployment.yaml"))
	must(t, err)
	for right, wrong := range map[string]string{
		"livenessProbe:": "livelinessProbe:", "runAsUser:": "runasuser:", "value: 15s": "value: 15",
		"memory: 512Mi": "memory: 512MiB", "runAsGroup:": "runAsUser:",
	} {
		if decode([]byte(strings.Replace(string(text), right, wrong, 1)), &apps.Deployment{}) == nil {
			t.Errorf("%q is accepted in place of %q", wrong, right)
		}
	}
}

func TestSelectorsFindThePods(t *testing.T) {
	m := load(t)
	pod := m.deployment.Spec.Template
	for owner, given := range map[string]*meta.LabelSelector{
		"Deployment":          m.deployment.Spec.Selector,
		"Service":             {MatchLabels: m.service.Spec.Selector},
		"PodDisruptionBudget": m.budget.Spec.Selector,
		"spread constraint":   pod.Spec.TopologySpreadConstraints[0].LabelSelector,
	} {
		selector, err := meta.LabelSelectorAsSelector(given)
		must(t, err)
		if selector.Empty() || !selector.Matches(labels.Set(pod.Labels)) {
			t.Errorf("the %s selects %q", owner, selector)
		}
	}
}

func TestPortsAndVolumesExist(t *testing.T) {
	m := load(t)
	pod := m.deployment.Spec.Template.Spec
	container := pod.Containers[0]
	for _, port := range []intstr.IntOrString{
		container.LivenessProbe.HTTPGet.Port, container.ReadinessProbe.HTTPGet.Port, m.service.Spec.Ports[0].TargetPort,
	} {
		if port.String() != container.Ports[0].Name {
			t.Errorf("the container has no port %s", port.String())
		}
	}
	for _, mount := range container.VolumeMounts {
		exists := slices.ContainsFunc(pod.Volumes, func(volume core.Volume) bool { return volume.Name == mount.Name })
		if !exists || mount.SubPath != "" {
			t.Errorf("the mount %s has no volume, or a subPath that would keep it from being updated", mount.Name)
		}
	}
	mountsTables := func(volume core.Volume) bool {
		return volume.ConfigMap != nil && volume.ConfigMap.Name == m.tables.Name
	}
	if !slices.ContainsFunc(pod.Volumes, mountsTables) {
		t.Errorf("no volume has the ConfigMap %s", m.tables.Name)
	}
}

// The API has these as plain strings, so decoding does not check them.
func TestChoicesAreSpelledAsTheAPIHasThem(t *testing.T) {
	m := load(t)
	pod := m.deployment.Spec.Template.Spec
	for _, pair := range [][2]any{
		{m.deployment.Spec.Strategy.Type, apps.RollingUpdateDeploymentStrategyType},
		{pod.SecurityContext.SeccompProfile.Type, core.SeccompProfileTypeRuntimeDefault},
		{pod.TopologySpreadConstraints[0].WhenUnsatisfiable, core.ScheduleAnyway},
		{pod.Containers[0].TerminationMessagePolicy, core.TerminationMessageFallbackToLogsOnError},
		{m.service.Spec.SessionAffinity, core.ServiceAffinityClientIP},
		{*m.budget.Spec.UnhealthyPodEvictionPolicy, policy.AlwaysAllow},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
}

func TestPodHasNoPrivilegesAndCanReadItsSecrets(t *testing.T) {
	pod := load(t).deployment.Spec.Template.Spec
	container := pod.Containers[0].SecurityContext
	isNotRoot := *pod.SecurityContext.RunAsNonRoot && *pod.SecurityContext.RunAsUser != 0
	isConfined := !*container.AllowPrivilegeEscalation && *container.ReadOnlyRootFilesystem && slices.Contains(container.Capabilities.Drop, "ALL")
	if !isNotRoot || !isConfined {
		t.Errorf("the pod has %v, and its container %v", pod.SecurityContext, container)
	}
	// The files belong to root and to the fsGroup.
	mode := *pod.Volumes[0].Secret.DefaultMode
	if mode != 0o440 || pod.SecurityContext.FSGroup == nil {
		t.Errorf("the secrets have mode %o and group %v", mode, pod.SecurityContext.FSGroup)
	}
}
