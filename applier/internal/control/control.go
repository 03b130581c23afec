// Package control keeps what operators have asked of the group's tables, and what the partitions' owners
// have made of it. Both lie in the state topic, so every instance knows them, also after a restart.
package control

import "errors"

// ErrRefused marks a request that cannot be carried out as things stand. Nothing was changed.
var ErrRefused = errors.New("refused")
