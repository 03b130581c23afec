// Package reload follows what is made of files that may be replaced, such as a parsed key.
package reload

import "sync"

// LastGood calls load, and returns its error, and a function that calls it again. Whenever that fails, the function
// returns the last good value, since a file may be half written, and a key and its certificate are not replaced at the same moment.
// Calls of load never overlap.
func LastGood[T any](load func() (T, error)) (current func() T, err error) {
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
