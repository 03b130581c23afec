package verify

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// scratch is a temporary file that is written once and then read anywhere.
type scratch struct {
	file *os.File
	// out remembers its first error, for Flush.
	out     *bufio.Writer
	size    int64
	removed bool
}

func newScratch() (*scratch, error) {
	file, err := os.CreateTemp("", "tailrace-verify-")
	if err != nil {
		return nil, scratchError(err)
	}
	// Where an open file can be removed, not even SIGKILL leaves it behind.
	removed := os.Remove(file.Name()) == nil
	return &scratch{file: file, out: bufio.NewWriterSize(file, 256<<10), removed: removed}, nil
}

func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("use a temporary file (set TMPDIR to a folder with room): %w", err)
}

func (s *scratch) write(b []byte) error {
	s.size += int64(len(b))
	_, err := s.out.Write(b)
	return scratchError(err)
}

func (s *scratch) close() {
	_ = s.file.Close()
	if !s.removed {
		_ = os.Remove(s.file.Name())
	}
}

// sorter is an external merge sort. It orders items of width bytes each by those bytes, with about
// budget bytes of them in memory.
type sorter struct {
	*scratch
	width, budget int
	pending       []byte
	// ends has where each sorted run ends in the file.
	ends []int64
}

func (s *sorter) add(item []byte) error {
	if s.pending == nil {
		s.pending = make([]byte, 0, s.budget+s.width)
	}
	s.pending = append(s.pending, item...)
	if len(s.pending) < s.budget {
		return nil
	}
	return s.spill()
}

func (s *sorter) count() int64 { return (s.size + int64(len(s.pending))) / int64(s.width) }

// spill writes the pending items as one sorted run.
func (s *sorter) spill() error {
	at := func(i int32) []byte { return s.pending[int(i)*s.width:][:s.width] }
	order := make([]int32, len(s.pending)/s.width)
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(at(a), at(b)) })
	for _, i := range order {
		if err := s.write(at(i)); err != nil {
			return err
		}
	}
	s.pending = s.pending[:0]
	s.ends = append(s.ends, s.size)
	return scratchError(s.out.Flush())
}

// each visits all items in order. It can be called again.
func (s *sorter) each(ctx context.Context, visit func(item []byte)) error {
	if err := s.spill(); err != nil {
		return err
	}
	s.pending = nil
	var open runs
	from := int64(0)
	for _, end := range s.ends {
		if end > from {
			buffer := min(s.budget/len(s.ends), 1<<20)
			r := &run{bufio.NewReaderSize(io.NewSectionReader(s.file, from, end-from), buffer), make([]byte, s.width)}
			if _, err := io.ReadFull(r.in, r.head); err != nil {
				return scratchError(err)
			}
			open = append(open, r)
		}
		from = end
	}
	heap.Init(&open)
	for len(open) > 0 && ctx.Err() == nil {
		visit(open[0].head)
		_, err := io.ReadFull(open[0].in, open[0].head)
		switch {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		default:
			return scratchError(err)
		}
	}
	return ctx.Err()
}

// run is a sorted part of the file. head is its next item.
type run struct {
	in   *bufio.Reader
	head []byte
}

// runs is a heap, with the lowest head first.
type runs []*run

func (r runs) Len() int           { return len(r) }
func (r runs) Less(i, j int) bool { return bytes.Compare(r[i].head, r[j].head) < 0 }
func (r runs) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *runs) Push(x any)        { *r = append(*r, x.(*run)) }
func (r *runs) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}

// maxLabel is the most bytes of a key that a report shows.
const maxLabel = 240

// labels keeps the keys' texts, so that a finding can be named without reading anything again. They
// are row values, and so are encrypted with a key that never leaves memory.
type labels struct {
	*scratch
	block  cipher.Block
	stream cipher.Stream
	buffer []byte
}

func newLabels(file *scratch) *labels {
	key := make([]byte, 32)
	_, _ = rand.Read(key)          // it never fails
	block, _ := aes.NewCipher(key) // nor does this, at a valid size
	return &labels{scratch: file, block: block, stream: cipher.NewCTR(block, make([]byte, aes.BlockSize))}
}

// add returns the label for get. A text is stored after one byte that has its length.
func (l *labels) add(text []byte) (at int64, err error) {
	if len(text) > maxLabel {
		text = append(bytes.ToValidUTF8(text[:maxLabel], nil), "…"...)
	}
	at = l.size
	l.buffer = append(l.buffer[:0], byte(len(text)))
	l.buffer = append(l.buffer, text...)
	l.stream.XORKeyStream(l.buffer, l.buffer)
	return at, l.write(l.buffer)
}

func (l *labels) get(at int64) (string, error) {
	if err := l.out.Flush(); err != nil {
		return "", scratchError(err)
	}
	// Decryption has to start at a block's boundary.
	skip := at % aes.BlockSize
	text := make([]byte, aes.BlockSize+256)
	if _, err := l.file.ReadAt(text, at-skip); err != nil && !errors.Is(err, io.EOF) {
		return "", scratchError(err)
	}
	counter := binary.BigEndian.AppendUint64(make([]byte, 8), uint64(at/aes.BlockSize))
	cipher.NewCTR(l.block, counter).XORKeyStream(text, text)
	length := text[skip]
	return string(text[skip+1:][:length]), nil
}
