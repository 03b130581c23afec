//go:build e2e

package page

import (
	"fmt"
	"net/url"
	"testing"
	"time"
)

const (
	topic      = "shop.public.orders"
	heartbeats = "__debezium-heartbeat.shop"
	token      = "open+sesame/100%&="

	// Each would add an element of the class "injected" if it were taken as markup.
	tableName   = `<b class="injected">#?/</b>orders`
	columnName  = `<u class="injected">note</u>`
	rowValue    = `<img class="injected" src=x onerror="document.title='taken'">`
	badAmount   = `<script class=injected>document.title='taken'</script>`
	undecodable = `</pre><h1 class="injected">not JSON</h1>`

	beyondFloat = 1<<53 + 1
	badAmounts  = 21 // with the undecodable event, two more than a page

	requested = `performance.getEntriesByType("resource").map(r => r.name)`
)

// TestAnIncidentIsFixedFromThePage is one story, so each step builds on those before it.
func TestAnIncidentIsFixedFromThePage(t *testing.T) {
	t.Parallel()
	tailrace := newInstance(t, []string{topic, heartbeats}, "TAILRACE_ADMIN_TOKEN="+token, "TAILRACE_TABLE_NAME="+tableName)
	tailrace.sql("CREATE TABLE " + quote(tableName) + " (id BIGINT, amount INTEGER)")
	tailrace.insert(topic, beyondFloat, object{"amount": 5, columnName: rowValue})
	for n := range int64(badAmounts) {
		tailrace.insert(topic, beyondFloat+2*(n+1), object{"amount": badAmount})
	}
	tailrace.produce(topic, `{"id":1}`, undecodable)
	tailrace.produce(heartbeats, `{"serverName":"shop"}`, fmt.Sprintf(`{"ts_ms":%d}`, time.Now().UnixMilli()))
	tailrace.start()
	chromium := startBrowser(t, tailrace.servers)
	chromium.open(tailrace.url)

	for _, step := range []struct {
		name string
		run  func(browser)
	}{
		{"without the token it shows status and no rows", showsStatus},
		{"a wrong token is named", namesAWrongToken},
		{"the token leaves the address", func(b browser) {
			b.open("about:blank")
			b.open(tailrace.url + "/#token=" + url.QueryEscape(token))
			b.wantCount("#letters tr", 20)
			b.wantEqual("location.href", tailrace.url+"/")
		}},
		{"rows come on request, exactly and as text", showsRows},
		{"dead letters have pages and payloads", showsDeadLetters},
		{"it fits a narrow, dark screen", fitsANarrowDarkScreen},
		{"dead letters have filters", filtersDeadLetters},
		{"a replay before the repair fails again", func(b browser) { replaysOne(b, 7, "0 applied, 0 stale, 1 failed again", "pending") }},
		{"an outage shows, and ends", func(b browser) {
			tailrace.t = b.t
			tailrace.stop()
			b.wantText("#outage", "not answering", "What you see is from")
			b.screenshot("outage")
			tailrace.sql("ALTER TABLE " + quote(tableName) + " ALTER amount TYPE VARCHAR")
			tailrace.start()
			b.wantEqual(`document.querySelector("#outage").checkVisibility()`, "false")
		}},
		{"replays land the rows", replaysLandTheRows},
		{"a dead letter is discarded", discardsADeadLetter},
		{"the list follows when one closes as another arrives", func(b browser) {
			tailrace.t = b.t
			tailrace.produce(topic, `{"id":1}`, undecodable)
			b.wantText(letterAt(23), "pending")
			tailrace.produce(topic, `{"id":1}`, undecodable)
			tailrace.client("dlq", "discard", topic+":0:23")
			b.wantText(letterAt(24), "pending")
			b.wantCount(letterAt(23), 0)
		}},
		{"a table is paused and resumed", func(b browser) {
			tailrace.t = b.t
			b.click("#tables button")
			b.click("#table-pause")
			b.wantText("#table-facts", "paused")
			tailrace.insert(topic, 2, object{"amount": "while paused"})
			b.wantText("#table-facts", "1 in "+topic+"/0")
			b.wantText("#verdict", "1 table paused")
			b.wantText("#pause-note", "paused")
			b.wantText(`#table-pause[aria-disabled="false"]`, "Resume")
			b.screenshot("paused")
			b.click("#table-pause")
			b.wantText("#table-facts", "0 in "+topic+"/0")
			b.wantText("#table-pause", "Pause")
			b.click("#table-dialog .close")
		}},
		{"forgetting the token clears the data", func(b browser) {
			b.click("#lock")
			b.wantCount("#letters tr, #rows *, #letter *", 0)
			b.wantEqual(requested+`.filter(url => url.includes("sesame") || !url.startsWith(location.origin))`, "")
		}},
		{"the policy refuses markup", func(b browser) {
			if err := b.evaluate(nil, `document.body.innerHTML = "<p>"`); err == nil || len(b.complaints()) == 0 {
				b.t.Error("a string became markup, or the console did not say that it was refused")
			}
		}},
	} {
		if !t.Run(step.name, func(t *testing.T) {
			b := chromium
			b.t = t
			step.run(b)
			b.wantCount(".injected", 0)
			b.wantNoComplaints()
		}) {
			return
		}
	}
}

func showsStatus(b browser) {
	b.wantText("#tables", tableName, "idle")
	b.wantText("#letters-note", "22 open", "Enter the admin token")
	b.wantText("#heartbeats", heartbeats)
	b.wantText("#buffer", "of 128 MiB")
	for _, plot := range []string{"#all-rate", "#tables .rate"} {
		b.wantEqual(fmt.Sprintf(`[...document.querySelector("%s polyline").points].some(p => p.y < 100)`, plot), "true")
	}
	b.wantEqual(requested+`.filter(url => /dlq|rows/.test(url))`, "")
}

func namesAWrongToken(b browser) {
	b.press("#token", "clé"+enter)
	b.wantText("#token-problem", "only printable ASCII")
	b.press("#token", "wrong"+enter)
	b.wantText("#token-problem", "The token is wrong. Enter")
	b.screenshot("wrong-token")
	b.press(":focus", token+enter)
	b.wantCount("#letters tr", 20)
	b.wantCount("#token-problem:empty", 1)
}

func showsRows(b browser) {
	b.press("#tables button", enter)
	b.wantText("#table-name", tableName)
	b.wantText("#table-facts", "22 pending", "21 bad-value")
	b.wantEqual(requested+`.filter(url => url.endsWith("/rows")).length`, "0")
	b.click("#rows-fetch")
	b.wantText("#rows", columnName, rowValue, "9007199254740993")
	b.screenshot("table")
	b.press(":focus", escape)
	b.wantEqual("document.activeElement.textContent", tableName)
}

func showsDeadLetters(b browser) {
	b.wantText("#letters-note", "22 dead letters, newest first")
	b.wantText("#letters tr", topic+":0:22", tableName, "undecodable", "pending", "UTC")
	b.screenshot("letters")
	b.click("#letters .link")
	b.wantText("#letter", undecodable)
	b.wantCount(".injected", 0)
	b.screenshot("letter")
	b.press(":focus", escape)

	b.click("#letters-next")
	b.wantCount("#letters tr", 2)
	b.click("#letters tr:last-child .link")
	b.wantText("#letter", badAmount, `"id": 9007199254740995`)
	b.click("#letter-dialog .close")
	b.click("#letters-previous")
	b.wantCount("#letters tr", 20)
}

func letterAt(offset int) string {
	return fmt.Sprintf(`#letters tr[data-key="%s:0:%d"]`, topic, offset)
}

func filtersDeadLetters(b browser) {
	b.click("#letters-table-filter option:nth-child(2)")
	b.press("#letters-reason-filter", "undecodable")
	b.wantCount("#letters tr", 1)
	b.wantText("#letters-note", "1 dead letter,")
	b.click("#replay-all")
	b.wantText("#question", "Replay 1 pending dead letter of table "+tableName+", with the reason undecodable?")
	b.screenshot("question")
	b.press(":focus", escape)
	b.wantCount("#replays:empty", 1)
	b.click("#letters-table-filter option")
	b.click("#letters-reason-filter option")
	b.wantCount("#letters tr", 20)
}

// replaysOne wants the outcome beside the dead letter, and the focus where it was.
func replaysOne(b browser, offset int, outcome, state string) {
	b.press(letterAt(offset)+" .actions button", enter)
	b.wantText(letterAt(offset)+" .outcome", outcome)
	b.wantText(letterAt(offset)+" .state", state)
	b.wantEqual("document.activeElement.ariaLabel", fmt.Sprintf("Replay %s:0:%d", topic, offset))
	b.screenshot("outcome")
	b.wantOnScreen(letterAt(offset) + " .outcome")
}

func discardsADeadLetter(b browser) {
	b.click(letterAt(22) + " .actions button:last-child")
	b.wantText("#question", "Discard "+topic+":0:22?")
	b.click("#question-yes")
	b.wantText(letterAt(22), "discarded", "Discarded.")
	b.wantText("#letters-note", "There are no open dead letters")
	b.wantText("#verdict.good", "Every table keeps up")
}

func fitsANarrowDarkScreen(b browser) {
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	b.emulate("dark", 360)
	b.wantEqual(isDark, "true")
	b.wantEqual("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
	must(b.t, b.evaluate(nil, `document.querySelector("#tables-title").scrollIntoView()`))
	b.screenshot("narrow")
	b.emulate("light", 1280)
	b.wantEqual(isDark, "false")
}

func replaysLandTheRows(b browser) {
	replaysOne(b, 6, "1 applied, 0 stale, 0 failed again", "replayed")
	must(b.t, b.evaluate(nil, `(window.seen = [], new MutationObserver(() => seen.push(replays.querySelector("progress") && replays.textContent))
		.observe(replays, {childList: true, subtree: true}))`))
	b.press("#filter", "no such table")
	b.click("#replay-all")
	b.wantText("#question", "Replay 21 pending dead letters of all tables?")
	b.click("#question-yes")
	b.press("#filter", escape)
	b.wantEqual(`seen.some(text => / of 21 done$/.test(text))`, "true")
	b.wantText("#replays", "of all tables: 20 applied, 0 stale, 1 failed again")
	b.wantText("#letters-note", "1 dead letter,")
	b.wantText("#letters", "undecodable", "pending")
	b.screenshot("replayed")
	b.click("#tables button")
	b.click("#rows-fetch")
	b.wantText("#rows", badAmount)
	b.click("#table-dialog .close")
}

func TestFiveHundredTablesWithoutAToken(t *testing.T) {
	topics := make([]string, 500)
	for n := range topics {
		topics[n] = fmt.Sprintf("shop.public.t%03d", n)
	}
	tailrace := newInstance(t, topics)
	tailrace.produce(topics[321], `{"id":1}`, undecodable)
	tailrace.start()
	b := startBrowser(t, tailrace.servers)
	b.open(tailrace.url + "/#token=any")

	b.wantText("#token-problem", "started without TAILRACE_ADMIN_TOKEN")
	b.wantText("#tables-count", "1–25 of 500")
	b.wantText("#tables tr", "t321") // trouble comes first
	b.wantCount("#tables tr", 25)
	b.screenshot("many")
	b.click(`#order [value="name"]`)
	b.click("#tables-next")
	b.wantText("#tables tr", "t025")
	b.press("#filter", "T49")
	b.wantText("#tables-count", "1–10 of 10")
	b.wantEqual(`document.querySelector("#tables polyline").points.length > 0`, "true")
	b.wantEqual(requested+`.some(url => new URL(url).searchParams.getAll("table").length > 26)`, "false")
	b.wantNoComplaints()
}
