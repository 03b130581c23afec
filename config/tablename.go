package config

import (
	"errors"
	"regexp"
	"strings"
)

// TableName is a template for the name of a table or of its schema, with the fields {table}, {schema}, {prefix} and {topic}.
type TableName string

// templateField is compiled once. A strings.Replacer would have to be built anew for each of thousands of topics.
var templateField = regexp.MustCompile(`\{(?:table|schema|prefix|topic)}`)

// For returns the name of the table that mirrors topic.
func (t TableName) For(topic string) string {
	parts := strings.Split(topic, ".")
	schema := ""
	if len(parts) > 1 {
		schema = parts[len(parts)-2]
	}
	fields := map[string]string{
		"{table}":  parts[len(parts)-1],
		"{schema}": schema,
		"{prefix}": parts[0],
		"{topic}":  strings.Join(parts, "_"),
	}
	return templateField.ReplaceAllStringFunc(string(t), func(field string) string { return fields[field] })
}

// sampleTopic fills a template's fields with text that every warehouse allows in a name.
const sampleTopic = "a.b.c"

func (t TableName) check() error {
	if strings.ContainsAny(t.For(sampleTopic), "{}") {
		return errors.New("its fields are {table}, {schema}, {prefix} and {topic}")
	}
	return nil
}

func (env *environment) tableName(name, fallback string) TableName {
	template := TableName(env.text(name, fallback))
	if err := template.check(); err != nil {
		env.reject(name, string(template), err.Error())
	}
	return template
}
