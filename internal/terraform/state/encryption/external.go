package encryption

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// program is a user's key provider or method. It prints a line that says which it is, reads JSON, and prints JSON.
type program struct {
	settings.Env
	magic   string
	command []string
}

func newProgram(a arguments, name, magic string) program {
	p := program{Env: a.Env, magic: magic, command: a.Strings(name)}
	if len(p.command) == 0 {
		a.Invalid(name, "must name a program")
	}
	return p
}

// run never quotes the program's standard output, which may hold a key or the state.
func (p program) run(ctx context.Context, input []byte, answer any) error {
	var stdout bytes.Buffer
	var stderr proc.Tail
	cmd := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
	cmd.Dir = p.Dir
	cmd.Env = p.Vars
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); ctx.Err() != nil {
		return fmt.Errorf("%s has not answered within %s", p.command[0], patience)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return errors.New(strings.TrimSpace(fmt.Sprintf("%s failed: %v\n%s", p.command[0], err, stderr.String())))
	}
	first, rest, _ := bytes.Cut(stdout.Bytes(), []byte("\n"))
	var header struct {
		Magic   string
		Version int
	}
	if json.Unmarshal(first, &header) != nil || header.Magic != p.magic || header.Version != 1 {
		return fmt.Errorf(`%s must begin with the line {"magic":%q,"version":1}`, p.command[0], p.magic)
	}
	decoder := json.NewDecoder(bytes.NewReader(rest))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(answer); err != nil {
		return fmt.Errorf("the answer of %s cannot be read: %w", p.command[0], err)
	}
	return nil
}

type externalMethod struct {
	encrypter, decrypter program
	key                  []byte
}

func newExternalMethod(a arguments) method {
	const magic = "OpenTofu-External-Encryption-Method"
	return externalMethod{newProgram(a, "encrypt_command", magic), newProgram(a, "decrypt_command", magic), a.key("keys")}
}

func (m externalMethod) encrypt(plain []byte) ([]byte, error) { return m.pass(m.encrypter, plain) }
func (m externalMethod) decrypt(data []byte) ([]byte, error)  { return m.pass(m.decrypter, data) }

func (m externalMethod) pass(p program, payload []byte) ([]byte, error) {
	input, err := json.Marshal(struct {
		Key     []byte `json:"key,omitempty"`
		Payload []byte `json:"payload"`
	}{m.key, payload})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var answer struct{ Payload []byte }
	if err := p.run(ctx, input, &answer); err != nil {
		return nil, err
	}
	if len(answer.Payload) == 0 {
		return nil, fmt.Errorf("%s has given no payload", p.command[0])
	}
	return answer.Payload, nil
}

type externalProvider struct{ program }

type externalMeta struct {
	Data map[string]json.RawMessage `json:"external_data"`
}

type externalAnswer struct {
	Keys struct {
		Encryption []byte `json:"encryption_key"`
		Decryption []byte `json:"decryption_key"`
	} `json:"keys"`
	Meta externalMeta `json:"meta"`
}

func externalSchema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(settings.Of(cty.List(cty.String), "command!"))}
}

func openExternal(_ context.Context, a arguments) (provider, error) {
	p := externalProvider{newProgram(a, "command", "OpenTofu-External-Key-Provider")}
	return p, a.Err()
}

func (p externalProvider) generate(ctx context.Context) (key, meta []byte, err error) {
	var answer externalAnswer
	if err := p.run(ctx, []byte("null"), &answer); err != nil {
		return nil, nil, err
	}
	if len(answer.Keys.Encryption) == 0 {
		return nil, nil, fmt.Errorf("%s has given no encryption_key", p.command[0])
	}
	return withMeta(answer.Keys.Encryption, answer.Meta, nil)
}

func (p externalProvider) recover(ctx context.Context, stored []byte) ([]byte, error) {
	var meta externalMeta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	if meta.Data == nil {
		stored = []byte("null")
	}
	var answer externalAnswer
	if err := p.run(ctx, stored, &answer); err != nil {
		return nil, err
	}
	if len(answer.Keys.Decryption) == 0 {
		return nil, fmt.Errorf("%s has given no decryption_key", p.command[0])
	}
	return answer.Keys.Decryption, nil
}
