package config

import (
	"strings"
	"testing"
)

func TestTablesAreRouted(t *testing.T) {
	for _, c := range []struct{ template, topic, want string }{
		{"{prefix}_{schema}", "shop.sales.orders", "shop_sales.orders"},
		{"{schema}", "shop.Main.orders", "orders"},
		{"{schema}", "orders", "orders"},
		{"", "shop.sales.orders", "orders"},
	} {
		cfg, _, err := Load([]string{"TAILRACE_TARGET_SCHEMA=" + c.template})
		if got := cfg.TableFor(c.topic).Name; err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestOptionsFindARoutedTableByEitherName(t *testing.T) {
	cfg, _, err := Load([]string{"TAILRACE_TARGET_SCHEMA=raw", "TAILRACE_TABLE_NAME={prefix}_{table}", "TAILRACE_EXCLUDE_COLUMNS=shop_users=a;raw.shop_users=b;other.shop_users=c"})
	if got := cfg.TableFor("shop.public.users").Exclude; err != nil || strings.Join(got, ",") != "a,b" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOptionsFindATableThatIsRoutedToTheDefaultSchema(t *testing.T) {
	for target, want := range map[string]string{"main": "password", "": ""} {
		cfg, _, err := Load([]string{"TAILRACE_TARGET_SCHEMA=" + target, "TAILRACE_EXCLUDE_COLUMNS=main.users=password"})
		if got := cfg.TableFor("shop.public.users").Exclude; err != nil || strings.Join(got, ",") != want {
			t.Errorf("with the target schema %q: got %q, %v", target, got, err)
		}
	}
}

func TestADotIsPartOfANameWithoutRouting(t *testing.T) {
	cfg, _, err := Load([]string{"TAILRACE_TABLE_NAME=cdc.{table}"})
	if schema, table := cfg.Routing.Split(cfg.TableFor("a.b.c").Name); err != nil || schema != "" || table != "cdc.c" {
		t.Errorf("got %q, %q, %v", schema, table, err)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	const bigQuery = "DESTINATION=bigquery BIGQUERY_PROJECT=p BIGQUERY_DATASET=d "
	for settings, want := range map[string]string{
		"TARGET_SCHEMA={database}":                                      "its fields are",
		"TARGET_SCHEMA={prefix}.{schema}":                               "without dots",
		"SIDE_SCHEMA={schema}":                                          "braces",
		"SIDE_SCHEMA=Tailrace":                                          "after its file",
		"SIDE_SCHEMA=side TABLE_NAME=cdc.{table}":                       "cannot have a dot",
		"SIDE_SCHEMA=s TARGET_SCHEMA=S KAFKA_TOPICS=shop__orders":       "two underscores",
		"SIDE_SCHEMA=main KAFKA_TOPICS=shop__orders":                    "two underscores",
		"TARGET_SCHEMA=information_schema":                              "keeps that name",
		"DESTINATION=postgres TARGET_SCHEMA=pg_{schema}":                "does not begin with pg_",
		bigQuery + "TARGET_SCHEMA={prefix} KAFKA_TOPICS=eu-1.a.b":       `cannot be in schema "eu-1"`,
		bigQuery + "SIDE_SCHEMA=Side":                                   "lower-case",
		"DESTINATION=snowflake SIDE_SCHEMA=" + strings.Repeat("s", 256): "255 characters",
	} {
		var environ []string
		for setting := range strings.FieldsSeq(settings) {
			environ = append(environ, prefix+setting)
		}
		if _, _, err := Load(environ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
