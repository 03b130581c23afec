package config

import (
	"reflect"
	"strings"
	"testing"

	"tailrace/internal/tablelayout"
)

func TestOptionsFollowARenameUnderEitherName(t *testing.T) {
	cfg := mustLoadTables(t, `
tables:
  "*":
    rename: {Contact: email}
  users:
    rename: {user_id: id, pw: password, made: created}
    key: [user_id]
    mask: [contact]
    exclude: [pw, password]
    types: {made: date}
    partition_by: Month( made )
    cluster_by: [user_id, made]
`, testMaskKey)
	got := cfg.TableFor("shop.public.users")
	have := []any{got.Key, got.Mask, got.Exclude, got.Types, got.Layout, cfg.RequiredHiddenColumns("shop.public.users"), got.ColumnFor("EMAIL")}
	want := []any{
		[]string{"id"}, []string{"email"}, []string{"password"}, map[string]ColumnType{"created": {Kind: "date"}},
		tablelayout.Layout{Partition: "created", Unit: tablelayout.Month, Cluster: []string{"id", "created"}}, []string{"email", "password"}, "email",
	}
	if !reflect.DeepEqual(have, want) {
		t.Errorf("got  %v\nwant %v", have, want)
	}
}

func TestBadRenamesAndLayoutsAreRefused(t *testing.T) {
	for options, want := range map[string]string{
		"rename: [a, b]":                            "as in `contact: email`",
		"rename: {a: }":                             `rename of "a"`,
		"rename: {a: null}":                         `rename of "a"`,
		"rename: {a: [b]}":                          `rename of "a"`,
		`rename: {a: "\0_cdc_op"}`:                  `rename of "a"`,
		"rename: {a: b, b: a}":                      "swaps",
		"rename: {a: b, b: c}":                      "straight to the last",
		"rename: {a: c, b: C}":                      "one spelling",
		"rename: {a: c, c: C}":                      "one spelling",
		"rename: {a: b}, types: {a: int, b: text}":  "different types",
		"rename: {a: b}, mask: a, types: {b: date}": "is masked",
		"rename: {a: b}, key: b, exclude: a":        "key column",
		"partition_by: week(at)":                    "month(created_at)",
		"partition_by: day()":                       "month(created_at)",
		"partition_by: [a, b]":                      "not a list",
		"partition_by: at, mask: at":                "which is masked",
		"cluster_by: a, rename: {b: a}, mask: b":    "which is masked",
		"cluster_by: a, include: id":                "leaves out",
		"cluster_by: [a, A]":                        "twice",
		"cluster_by: [a, b, c, d, e]":               "at most 4",
	} {
		_, err := loadTables(t, "tables:\n  users: {"+options+"}\n", testMaskKey)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}
