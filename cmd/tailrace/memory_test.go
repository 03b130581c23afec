package main

import (
	"context"
	"runtime/debug"
	"testing"
)

func TestMemoryLimitGrowsWithTheBufferAndWithManyTables(t *testing.T) {
	for _, c := range []struct {
		bufferMiB int64
		tables    int
		wantMiB   int64
	}{{128, 0, 192}, {128, 500, 192}, {128, 2000, 567}, {512, 1, 640}, {1, 504, 66}} {
		if got := memoryLimit(c.bufferMiB<<20, c.tables); got != c.wantMiB<<20 {
			t.Errorf("a buffer of %d MiB and %d tables give %d MiB, want %d", c.bufferMiB, c.tables, got>>20, c.wantMiB)
		}
	}
}

func TestAUsersMemoryLimitIsLeftAlone(t *testing.T) {
	const usersLimit = 1 << 40
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(usersLimit))
	limitWith := func(environ ...string) int64 {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		process{environ: environ}.limitMemory(ctx, 128<<20, func() int {
			cancel()
			return 2000
		})
		return debug.SetMemoryLimit(-1)
	}
	if got := limitWith("GOMEMLIMIT=1TiB"); got != usersLimit {
		t.Errorf("with GOMEMLIMIT, the limit became %d", got)
	}
	if got := limitWith(); got != 567<<20 {
		t.Errorf("without GOMEMLIMIT, the limit is %d", got)
	}
}
