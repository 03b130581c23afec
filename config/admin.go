package config

import "strings"

// Admin configures the HTTP server, and the commands that are its clients.
type Admin struct {
	// Addr is host:port, or empty if there is to be no server.
	Addr  string
	Token Secret
}

func (env *environment) admin() Admin {
	admin := Admin{Addr: env.text("ADMIN_ADDR", "127.0.0.1:8080"), Token: env.secret("ADMIN_TOKEN")}
	if strings.ContainsFunc(admin.Token.Reveal(), func(r rune) bool { return r < ' ' || r > '~' }) {
		env.problemf("ADMIN_TOKEN has characters that an HTTP header cannot carry: use printable ASCII")
	}
	if means(admin.Addr, "off") {
		admin.Addr = ""
		return admin
	}
	if !isHostPort(admin.Addr) {
		env.problemf("ADMIN_ADDR is not host:port: use 127.0.0.1:8080, :8080 for every interface, or off")
	}
	return admin
}
