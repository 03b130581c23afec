package decode

import "testing"

// The numbers are stored with tables, so they are spelled out here and not taken from the constants.
func TestHabitsKeepTheirStoredValues(t *testing.T) {
	for _, test := range []struct {
		name    string
		options Options
		record  step
		want    TopicFacts
	}{
		{"envelope", Options{}, step{key: one, value: adaEvent}, 0},
		{"key is another column", Options{Key: []string{"name"}}, step{key: "1", value: adaEvent}, 1},
		{"Phoenix event", Options{}, step{key: one, value: `{"event_type":"upsert","post_image":{"id":1}}`}, 2},
		{"flattened row", Options{}, step{key: one, value: `{"id":1,"__op":"c"}`}, 4},
	} {
		event, err := newDecoder(test.options).Decode(t.Context(), test.record.record())
		if err != nil || event.TopicFacts != test.want {
			t.Errorf("%s: got %d and error %v, want %d", test.name, event.TopicFacts, err, test.want)
		}
	}
}
