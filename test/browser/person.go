package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// This file has what a person does with a page.

// Open goes to an address, as a link does.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.call("Page.navigate", params{"url": url}, nil)
}

// Eval gives the value of a JavaScript expression, or of its promise.
func (b *Browser) Eval(expression string, value any) {
	b.t.Helper()
	check(b.t, b.eval(expression, value))
}

func (b *Browser) eval(expression string, value any) error {
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	if err := b.try("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true}, &answer); err != nil {
		return err
	}
	if answer.ExceptionDetails != nil {
		return fmt.Errorf("%s: %s", expression, answer.ExceptionDetails)
	}
	if value == nil {
		return nil
	}
	return json.Unmarshal(answer.Result.Value, value)
}

// Until waits for an expression to be true. It may fail meanwhile, as while a page loads.
func (b *Browser) Until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		var holds bool
		err := b.eval("!!("+expression+")", &holds)
		if holds {
			return
		}
		if time.Now().After(deadline) {
			var page string
			b.Eval(`location.href + "\n" + document.body.innerText`, &page)
			b.t.Fatalf("waited in vain for %s (%v) at %s", expression, err, page)
		}
	}
}

func quoted(text string) string {
	literal, _ := json.Marshal(text) // a string always encodes
	return string(literal)
}

func shows(text string) string {
	return fmt.Sprintf(`document.body.innerText.replace(/\s+/g, " ").includes(%s)`, quoted(strings.Join(strings.Fields(text), " ")))
}

// Sees waits for each text to be shown. Runs of white space count as one.
func (b *Browser) Sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Until(shows(text))
	}
}

// Lacks waits for each text not to be shown.
func (b *Browser) Lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Until("!" + shows(text))
	}
}

// Click clicks, with the mouse, the link or button whose text starts so. An open dialog hides the rest.
func (b *Browser) Click(text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(() => {
		const within = document.querySelector("dialog[open]") ?? document;
		const target = [...within.querySelectorAll("a, button:enabled")].find((e) => e.checkVisibility() && e.innerText.trim().replace(/\s+/g, " ").startsWith(%s));
		target?.scrollIntoView({ block: "nearest", inline: "nearest" });
		const box = target?.getClientRects()[0], was = JSON.stringify(window.aim);
		window.aim = box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
		return box && was === JSON.stringify(window.aim) && target.contains(document.elementFromPoint(aim.x, aim.y));
	})()`, quoted(text)))
	var aim struct{ X, Y float64 }
	b.Eval("window.aim", &aim)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": kind, "x": aim.X, "y": aim.Y, "button": "left", "clickCount": 1}, nil)
	}
}

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40}

// Press presses keys, each a character or a name such as "Enter".
func (b *Browser) Press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		down := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": keyCodes[key]}
		if key == "Enter" {
			down["text"] = "\r"
		} else if keyCodes[key] == 0 {
			down["text"] = key
		}
		b.call("Input.dispatchKeyEvent", down, nil)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": keyCodes[key]}, nil)
	}
}

// Paste puts a text into the field that has the focus.
func (b *Browser) Paste(text string) {
	b.t.Helper()
	b.call("Input.insertText", params{"text": text}, nil)
}

// Resize sets the size of the window.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Prefer sets the system's theme: "light" or "dark".
func (b *Browser) Prefer(theme string) {
	b.t.Helper()
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": theme}}}, nil)
}

// Picture writes what the window shows to a PNG file.
func (b *Browser) Picture(file string) {
	b.t.Helper()
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &picture)
	check(b.t, os.WriteFile(file, picture.Data, 0o644))
}
