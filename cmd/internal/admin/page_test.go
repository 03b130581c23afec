package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tailrace/dlq"
)

func TestThePageCanFilterByEveryReason(t *testing.T) {
	html, err := pageFiles.ReadFile("page/index.html")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range dlq.Reasons() {
		if !strings.Contains(string(html), "<option>"+string(reason)+"</option>") {
			t.Errorf("it does not offer %s", reason)
		}
	}
}

func TestPageFilesHaveATypeAndThePolicy(t *testing.T) {
	files, err := pageFiles.ReadDir("page")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		answer := httptest.NewRecorder()
		servePageFile(answer, file.Name())
		if h := answer.Header(); !strings.Contains(h.Get("Content-Type"), "/") || !strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s has the headers %v", file.Name(), h)
		}
	}
	for _, name := range []string{"missing.js", "../page.go", "", "."} {
		answer := httptest.NewRecorder()
		if servePageFile(answer, name); answer.Code != http.StatusNotFound {
			t.Errorf("%q gives %d", name, answer.Code)
		}
	}
}
