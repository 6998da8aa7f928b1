package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

type cloud string

func (c cloud) path(parts ...string) string {
	return filepath.Join(append([]string{string(c)}, parts...)...)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// record writes a line to the ledger when a call begins, and another when it ends.
func (p *provider) record(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	request, err := protojson.Marshal(req.(proto.Message))
	check(err)
	entry := map[string]any{"call": path.Base(info.FullMethod), "request": json.RawMessage(request), "pid": os.Getpid(), "ppid": os.Getppid()}
	if _, aboutResource := req.(interface{ GetUrn() string }); aboutResource {
		entry["region"] = text(p.config, "region")
	}
	p.cloud.append("ledger", entry)
	resp, err := handler(ctx, req)
	entry["ended"] = true
	p.cloud.append("ledger", entry)
	return resp, err
}

func (c cloud) append(file string, entry any) {
	line, err := json.Marshal(entry)
	check(err)
	f, err := os.OpenFile(c.path(file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(err)
	_, err = f.Write(append(line, '\n'))
	check(errors.Join(err, f.Close()))
}

// newID returns name-1 for the first object of a name, and so on.
func (c cloud) newID(name string) string {
	check(os.MkdirAll(c.path("ids"), 0o700))
	for n := 1; ; n++ {
		id := name + "-" + strconv.Itoa(n)
		if err := os.Mkdir(c.path("ids", id), 0o700); !errors.Is(err, fs.ErrExist) {
			check(err)
			return id
		}
	}
}

func (c cloud) put(id string, properties *structpb.Struct) {
	data, err := json.Marshal(properties.AsMap())
	check(err)
	check(os.MkdirAll(c.path("objects"), 0o700))
	check(os.WriteFile(c.path("ids", id, "next"), data, 0o600))
	check(os.Rename(c.path("ids", id, "next"), c.path("objects", id)))
}

// get returns nil if there is no such object.
func (c cloud) get(id string) *structpb.Struct {
	data, err := os.ReadFile(c.path("objects", id))
	if err != nil {
		return nil
	}
	var s structpb.Struct
	check(protojson.Unmarshal(data, &s))
	return &s
}

// neededBy returns the id of an object that needs this one, or "".
func (c cloud) neededBy(id string) string {
	others, _ := os.ReadDir(c.path("needs", id))
	for _, other := range others {
		if c.get(other.Name()) != nil {
			return other.Name()
		}
	}
	return ""
}

func await(ctx context.Context, ready func() bool) {
	for !ready() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
