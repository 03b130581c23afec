package lineage

import "testing"

func TestSimilarNames(t *testing.T) {
	for _, c := range []struct {
		a, b           string
		alike, related bool
	}{
		{"emial", "email", true, true},
		{"E_Mail", "email", true, true},
		{"firstName", "first_name", true, true},
		{"pasword_hsh", "password_hash", true, true},
		{"snn", "ssn", true, true},
		{"email", "email_address", false, true},
		{"ssn", "customerSSN", false, true},
		{"dob", "job", false, false},
		{"ip", "id", false, false},
		{"tax_id", "id", false, false},
		{"pin", "shipping", false, false},
		{"phone", "city", false, false},
	} {
		if spelledAlike(c.a, c.b) != c.alike || related(c.a, c.b) != c.related {
			t.Errorf("%s and %s: spelled alike is %t, and related is %t", c.a, c.b, spelledAlike(c.a, c.b), related(c.a, c.b))
		}
	}
}
