package verify

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkMillionKeys runs the command in a process of its own, so that the broker's memory is not counted.
func BenchmarkMillionKeys(b *testing.B) {
	const keys, part = 1_000_000, 10_000
	binary := filepath.Join(b.TempDir(), "tailrace")
	w := openWorld(b, "FLUSH_INTERVAL=1s")
	w.must(exec.CommandContext(b.Context(), "go", "build", "-o", binary, "tailrace/cmd/tailrace").Output())
	for from := 0; from < keys; from += part {
		records := make([]*kgo.Record, part)
		for i := range records {
			records[i] = w.event("c", from+i, fmt.Sprintf(`"n":%d,"price":%[1]d.25,"paid":true,"name":"customer %[1]d","body":"%064[1]x"`, from+i))
		}
		w.produce(records...)
	}
	w.mirror()
	w.must(nil, w.dest.Close())
	for b.Loop() {
		var report strings.Builder
		command := exec.CommandContext(b.Context(), binary, "verify")
		command.Env, command.Stdout = w.environ(), &report
		w.must(nil, command.Start())
		peak := peakMiB(command.Process.Pid)
		if w.must(nil, command.Wait()); !strings.Contains(report.String(), "1000000 matching") {
			b.Fatal(report.String())
		}
		b.ReportMetric(peak, "peak-MiB")
		b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "cpu-s")
	}
}

// peakMiB follows a process to its end. The figure that wait gives would include the parent's.
func peakMiB(pid int) (peak float64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			return peak
		}
		peak = kibibytes / 1024
	}
}
