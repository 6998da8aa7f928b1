package config

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestSplitKeepsValuesAndStoresNoEphemeralOne(t *testing.T) {
	root, diags := parseModule(".", []File{{"main.tf", []byte(`
variable "token" { ephemeral = true }
variable "a" {}
variable "b" { default = 1 }
`)}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	native := "# hunter2\r\ntoken = <<E\r\nhunter2\r\nE\r\na = <<E\r\né\r\nE\r\nb = (true ?\r\n [1] : [])\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(native)
	if err != nil {
		t.Fatal(err)
	}
	json := `{"//": "hunter2", "a": {"é": ["${x}", 1e40]}, "token": "hunter2", "b": null}`
	for _, file := range [][2]string{
		{"x.tfvars", native}, {"bom.tfvars", "\ufeff" + native}, {"wide.tfvars", wide},
		{"x.tfvars.json", json}, {"bom.json", "\ufeff" + json}, {"pipe", json},
	} {
		all := Inputs{{FromEnv, "token", []byte("hunter2")}, {FromEnv, "other", []byte("hunter2")}, {FromFile, file[0], []byte(file[1])}}
		stored, ephemeral := all.Split(root)
		want, before := all.Values(root)
		got, after := slices.Concat(stored, ephemeral).Values(root)
		if before.HasErrors() || after.HasErrors() {
			t.Fatalf("%s: %v, then %v", file[0], before, after)
		}
		for name := range want {
			if !got[name].RawEquals(want[name]) {
				t.Errorf("%s: %s is %#v, want %#v", file[0], name, got[name], want[name])
			}
		}
		if len(stored) != 1 || bytes.Contains(stored[0].Text, []byte("hunter2")) || len(stored.Missing(root)) != 1 {
			t.Errorf("%s: %q would be stored", file[0], stored)
		}
	}
}
