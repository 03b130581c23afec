package admin

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
)

//go:embed page
var pageFiles embed.FS

// pagePolicy lets the page run only its own files and talk only to this server. With Trusted Types
// and no policy, a browser refuses to turn any string into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageTypes is used instead of the machine's MIME table, which may give scripts a type that browsers refuse.
var pageTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

// pageRoutes returns the status page's routes. It also starts sampling the history, until the server closes.
func (s *Server) pageRoutes() []route {
	past := &history{}
	go past.follow(s.ctx, s.applier.Monitor().Status)
	return []route{
		{"GET /{$}", public, func(w http.ResponseWriter, _ *http.Request) { servePageFile(w, "index.html") }},
		{"GET /page/{file}", public, func(w http.ResponseWriter, r *http.Request) { servePageFile(w, r.PathValue("file")) }},
		{"GET /v1/history", public, jsonHandler(func(r *http.Request) (any, error) { return past.plots(r.URL.Query()["table"]), nil })},
	}
}

func servePageFile(w http.ResponseWriter, name string) {
	content, err := fs.ReadFile(pageFiles, "page/"+name)
	if err != nil {
		writeJSON(w, http.StatusNotFound, failure{fmt.Sprintf("the page has no file %.100q", name)})
		return
	}
	w.Header().Set("Content-Type", pageTypes[path.Ext(name)]+"; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = w.Write(content) // fails only if the client has gone
}
