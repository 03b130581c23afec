package config

// Decoding says how Kafka records are read.
type Decoding struct {
	// Placeholder is what the connector sends for an unchanged TOAST value.
	Placeholder string
	// FlattenedPrefix begins the names of the fields and headers that flattening adds.
	FlattenedPrefix string
	Registry        Registry
}

func (env *environment) decoding() Decoding {
	return Decoding{
		Placeholder:     env.text("UNAVAILABLE_VALUE_PLACEHOLDER", "__debezium_unavailable_value"),
		FlattenedPrefix: env.text("FLATTENED_PREFIX", "__"),
		Registry:        env.registry(),
	}
}
