package registry

import "strings"

const defaultContext = "."

// subject stands for the keys or the values of one topic. The topic is empty for a record from a file that names none.
type subject struct {
	topic string
	part  *Part
}

// String is the name that Confluent's default, TopicNameStrategy, gives the subject. It is empty without a topic.
func (s subject) String() string {
	if s.topic == "" {
		return ""
	}
	return s.topic + "-" + s.part.name
}

// mayBe reports whether a subject of the registry, in any context, can be the one that the topic's converter used.
func (s subject) mayBe(qualified string) bool {
	_, name := splitSubject(qualified)
	if s.topic == "" || name == s.String() {
		return true
	}
	// TopicRecordNameStrategy ends the subject with the record's name, in which Avro allows no hyphen.
	record, hasTopic := strings.CutPrefix(name, s.topic+"-")
	return hasTopic && !strings.Contains(record, "-") && record != Key.name && record != Value.name
}

// splitSubject takes apart a name such as ":.staging:orders-value". The context is empty if the name has none.
func splitSubject(qualified string) (context, name string) {
	if !strings.HasPrefix(qualified, ":.") {
		return "", qualified
	}
	context, name, _ = strings.Cut(qualified[1:], ":")
	return context, name
}

// qualify puts a subject in a context, unless it names one itself.
func qualify(context, name string) string {
	own, _ := splitSubject(name)
	if own != "" || context == "" || context == defaultContext {
		return name
	}
	return ":" + context + ":" + name
}
