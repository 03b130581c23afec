// Package lastgood follows what is parsed from files that may be replaced, such as a key.
package lastgood

import "sync"

// Follow calls load once, and returns its error. The function current calls load again, and returns the last good
// value if that fails: a file may be half written, and a key and its certificate are not replaced at the same moment.
// Calls of load never overlap.
func Follow[T any](load func() (T, error)) (current func() T, err error) {
	last, err := load()
	var mu sync.Mutex
	current = func() T {
		mu.Lock()
		defer mu.Unlock()
		if value, err := load(); err == nil {
			last = value
		}
		return last
	}
	return current, err
}
