//go:build e2e

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// checkEnd lets the group finish, and checks all that it has made.
func (r *run) checkEnd(ctx context.Context) {
	must(r.t, r.connector.producer.Flush(ctx))
	for _, t := range r.tables {
		must(r.t, r.catchUp(ctx, t))
	}
	r.checkDeadLetters(ctx)
	var checks sync.WaitGroup
	for _, t := range r.tables {
		checks.Go(func() {
			if err := errors.Join(r.checkTable(ctx, t), r.checkVerify(ctx, t)); err != nil {
				r.t.Errorf("%s: %v", t.name, err)
			}
		})
	}
	checks.Wait()
}

// checkTable compares every value of the mirror and the history with the source, and in stream mode their live views too.
func (r *run) checkTable(ctx context.Context, t *table) error {
	r.checkLastWatermark(ctx, t)
	if err := awaitMerged(ctx, t); err != nil {
		return err
	}
	mirror := slices.Collect(maps.Values(t.source.mirror))
	var history []row
	for _, line := range t.source.history {
		history = append(history, row{line: line})
	}
	for _, v := range t.views {
		if err := r.compare(ctx, v.relation, mirror); err != nil {
			return err
		}
		if !t.hasHistory {
			continue
		}
		if err := r.compare(ctx, v.history, history); err != nil {
			return err
		}
	}
	return nil
}

// compare wants each of the rows once, and no other.
func (r *run) compare(ctx context.Context, relation string, want []row) error {
	unseen := make(map[row]bool, len(want))
	for _, wanted := range want {
		unseen[wanted] = true
	}
	var wrong, missing []string
	err := readRows(ctx, relation, func(_ int, got row) error {
		if !unseen[got] {
			wrong = append(wrong, fmt.Sprintf("%+v", got))
		}
		delete(unseen, got)
		return nil
	})
	if err != nil {
		return err
	}
	for wanted := range unseen {
		missing = append(missing, fmt.Sprintf("%+v", wanted))
	}
	r.wantNone(relation+": rows that are repeated, or that the source does not have", wrong)
	r.wantNone(relation+": rows that are missing", missing)
	r.count("rows compared in "+strings.TrimPrefix(relation, r.site.name+"."), len(want))
	return nil
}

// checkVerify wants `tailrace verify` to accept every row, with none counted as unverifiable.
func (r *run) checkVerify(ctx context.Context, t *table) error {
	var output bytes.Buffer
	cmd := r.site.command(postgres.Addr.String(), r.fleet.settings, "verify", "--json", t.name)
	cmd.Stdout = &output
	process, err := servers.Start("tailrace verify "+t.name, cmd)
	if err != nil {
		return err
	}
	defer process.Kill()
	for !process.Exited() && pause(ctx, 100*time.Millisecond) { // a long run's takes more than Wait allows
	}
	code, err := process.Wait(ctx)
	if err != nil {
		return err
	}
	matching := map[string]int{}
	for line := range bytes.Lines(output.Bytes()) {
		var result struct {
			Table    string
			Matching int
		}
		if err := json.Unmarshal(line, &result); err != nil {
			return err
		}
		matching[result.Table] = result.Matching
		r.count("rows that tailrace verify found matching", result.Matching)
	}
	want := map[string]int{t.name: len(t.source.mirror)}
	if t.hasHistory {
		want[t.name+historySuffix] = len(t.source.history)
	}
	if code != 0 || !maps.Equal(matching, want) {
		return fmt.Errorf("tailrace verify gave exit code %d and the matching rows %v, want 0 and %v:\n%s%s", code, matching, want, &output, process.LogTail())
	}
	return nil
}

func (r *run) wantNone(what string, found []string) {
	r.t.Helper()
	if len(found) > 0 {
		r.t.Errorf("%s: %d, such as\n%s", what, len(found), strings.Join(found[:min(5, len(found))], "\n"))
	}
}

type entry struct{ ID, State, Error string }

func (r *run) listDeadLetters(ctx context.Context) (entries []entry, err error) {
	for query := (url.Values{"state": {"all"}}); ; {
		var page struct {
			Entries []entry
			Next    string
		}
		err := r.fleet.call(ctx, http.MethodGet, "/v1/dlq?"+query.Encode(), &page)
		if entries = append(entries, page.Entries...); err != nil || page.Next == "" {
			return entries, err
		}
		query.Set("after", page.Next)
	}
}

// checkDeadLetters replays what is left. Then every bad event, and no other, must be in the topic as it
// was sent, and be listed once in the state that it has earned.
func (r *run) checkDeadLetters(ctx context.Context) {
	var entries []entry
	listSettled := func(context.Context) (err error) {
		entries, err = r.listDeadLetters(ctx)
		for _, e := range entries {
			if e.State == "replaying" {
				return errors.New(e.ID + " is being replayed")
			}
		}
		return err
	}
	must(r.t, await(ctx, patience, "the earlier replays", listSettled))
	_, err := r.replayAll(ctx)
	must(r.t, err)
	must(r.t, await(ctx, patience, "the last replay", listSettled))
	letters, err := kafka.ReadAll(ctx, r.site.name+".dlq")
	must(r.t, err)

	bad, deadLettered, listed := r.connector.bad, map[string]bool{}, map[string]int{}
	var innocent, altered, absent, miscounted, misjudged []string
	for _, letter := range letters {
		headers := map[string]string{}
		for _, h := range letter.Headers {
			headers[strings.TrimPrefix(h.Key, "tailrace.")] = string(h.Value)
		}
		id := headers["topic"] + ":" + headers["partition"] + ":" + headers["offset"]
		if sent, isBad := bad[id]; !isBad {
			innocent = append(innocent, id+": "+headers["error"])
		} else if !bytes.Equal(letter.Key, sent.records[0].Key) || !bytes.Equal(letter.Value, sent.records[0].Value) {
			altered = append(altered, id)
		}
		deadLettered[id] = true
	}
	for _, e := range entries {
		want := "replayed"
		if bad[e.ID].fate == hopeless {
			want = "pending"
		}
		if listed[e.ID]++; e.State != want || !deadLettered[e.ID] {
			misjudged = append(misjudged, fmt.Sprintf("%s is %s, want %s: %s", e.ID, e.State, want, e.Error))
		}
	}
	for id, sent := range bad {
		if !deadLettered[id] && sent.fate != fixableRepeat {
			absent = append(absent, id)
		} else if deadLettered[id] && listed[id] != 1 {
			miscounted = append(miscounted, fmt.Sprintf("%s, %d times", id, listed[id]))
		}
	}
	r.wantNone("good events in the dead-letter topic", innocent)
	r.wantNone("dead letters that differ from their events", altered)
	r.wantNone("bad events that are not in the dead-letter topic", absent)
	r.wantNone("dead letters that are not listed once", miscounted)
	r.wantNone("entries in the wrong state, or without a dead letter", misjudged)
	r.count("dead letters listed", len(entries))
	r.count("dead letters written again", len(letters)-len(deadLettered))
}
