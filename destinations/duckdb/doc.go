// Package duckdb is the embedded destination: one DuckDB file, whose default schema is main.
// It needs cgo. In a build without, Open says so.
package duckdb
