//go:build e2e

// Package page drives the status page of the built binary in Chromium, over WebDriver's HTTP protocol.
package page

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"tailrace/integration/internal/stack"
)

// WebDriver's codes for keys.
const (
	enter  = "\ue007"
	escape = "\ue00c"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object = map[string]any

type browser struct {
	t      *testing.T
	driver *stack.Process
	url    string
}

func startBrowser(t *testing.T, servers *stack.Stack) browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: install Chromium and ChromeDriver (Debian: apt-get install chromium chromium-driver)", err)
	}
	addrs, err := stack.FreeAddrs(1)
	must(t, err)
	profile, err := servers.Dir("chromium")
	must(t, err)
	b := browser{t: t, url: "http://" + addrs[0].String()}
	b.driver, err = servers.Start("chromedriver", exec.Command("chromedriver", "--port="+strconv.Itoa(addrs[0].Port)))
	must(t, err)
	b.await("ChromeDriver", func() error { return b.call("GET", "/status", nil, nil) })

	// With a pipe, the browser ends when its driver does.
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--window-size=1280,1000",
		"--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--disable-sync", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var session struct{ SessionID string }
	must(t, b.call("POST", "/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": chromium, "args": args},
		"goog:loggingPrefs":  object{"browser": "WARNING"},
	}}}, &session))
	b.url += "/session/" + session.SessionID
	t.Cleanup(func() { must(t, b.call("DELETE", "", nil, nil)) })
	return b
}

// call has a context of its own, because clean-ups use it too.
func (b browser) call(method, path string, parameters, value any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var body bytes.Buffer
	if parameters != nil {
		if err := json.NewEncoder(&body).Encode(parameters); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, b.url+path, &body)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var failure struct{ Value struct{ Message string } }
		_ = json.NewDecoder(response.Body).Decode(&failure) // the status is enough if this fails
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, failure.Value.Message)
	}
	return json.NewDecoder(response.Body).Decode(&struct{ Value any }{value})
}

func (b browser) await(goal string, check func() error) {
	b.t.Helper()
	must(b.t, b.driver.Await(b.t.Context(), goal, func(context.Context) error { return check() }))
}

func (b browser) open(url string) {
	b.t.Helper()
	must(b.t, b.call("POST", "/url", object{"url": url}, nil))
}

func (b browser) evaluate(value any, expression string, args ...any) error {
	return b.call("POST", "/execute/sync", object{"script": "return " + expression, "args": append([]any{}, args...)}, value)
}

// wantEqual waits until the JavaScript expression, as a string, is as wanted.
func (b browser) wantEqual(expression, want string) {
	b.t.Helper()
	b.await(expression, func() error {
		var got string
		if err := b.evaluate(&got, "String("+expression+")"); err != nil || got == want {
			return err
		}
		return fmt.Errorf("got %q, want %q", got, want)
	})
}

func (b browser) wantCount(selector string, want int) {
	b.t.Helper()
	b.wantEqual(fmt.Sprintf("document.querySelectorAll(%q).length", selector), strconv.Itoa(want))
}

// wantText waits until the first element that matches is visible and shows every part.
func (b browser) wantText(selector string, parts ...string) {
	b.t.Helper()
	b.await(selector, func() error {
		var text string
		err := b.evaluate(&text, `(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(arguments[0]))`, selector)
		for _, part := range parts {
			if err == nil && !strings.Contains(text, part) {
				err = fmt.Errorf("want %q in %q", part, text)
			}
		}
		return err
	})
}

// act tries until the element is there and can be used, since the page redraws as it polls.
func (b browser) act(selector, action string, parameters object) {
	b.t.Helper()
	b.await(selector, func() error {
		var found map[string]string
		if err := b.call("POST", "/element", object{"using": "css selector", "value": selector}, &found); err != nil {
			return err
		}
		return b.call("POST", "/element/"+found["element-6066-11e4-a52e-4f735466cecf"]+"/"+action, parameters, nil)
	})
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.act(selector, "click", object{})
}

func (b browser) press(selector, keys string) {
	b.t.Helper()
	b.act(selector, "value", object{"text": keys})
}

func (b browser) emulate(scheme string, width int) {
	b.t.Helper()
	for command, parameters := range map[string]object{
		"Emulation.setEmulatedMedia":         {"features": []object{{"name": "prefers-color-scheme", "value": scheme}}},
		"Emulation.setDeviceMetricsOverride": {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false},
	} {
		must(b.t, b.call("POST", "/goog/cdp/execute", object{"cmd": command, "params": parameters}, nil))
	}
}

// screenshot writes into the folder that TEST_SCREENSHOTS names, if any.
func (b browser) screenshot(name string) {
	b.t.Helper()
	if folder := os.Getenv("TEST_SCREENSHOTS"); folder != "" {
		var png []byte
		must(b.t, b.call("GET", "/screenshot", nil, &png))
		must(b.t, os.WriteFile(filepath.Join(folder, name+".png"), png, 0o644))
	}
}

// complaints returns, and forgets, what the console has had of script errors and breaches of the policy.
func (b browser) complaints() (messages []string) {
	b.t.Helper()
	var log []struct{ Source, Message string }
	must(b.t, b.call("POST", "/se/log", object{"type": "browser"}, &log))
	for _, entry := range log {
		if entry.Source != "network" { // the tests cause refusals and outages
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

func (b browser) wantNoComplaints() {
	b.t.Helper()
	if complaints := b.complaints(); len(complaints) > 0 {
		b.t.Errorf("the console has %q", complaints)
	}
}
