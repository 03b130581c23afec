package config

import (
	"errors"
	"strings"
)

// TableName is a template for the name of a table or of its schema, with the fields {table}, {schema}, {prefix} and {topic}.
type TableName string

// For returns the name of the table that mirrors topic.
func (t TableName) For(topic string) string {
	parts := strings.Split(topic, ".")
	schema := ""
	if len(parts) > 1 {
		schema = parts[len(parts)-2]
	}
	return strings.NewReplacer(
		"{table}", parts[len(parts)-1],
		"{schema}", schema,
		"{prefix}", parts[0],
		"{topic}", strings.Join(parts, "_"),
	).Replace(string(t))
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
