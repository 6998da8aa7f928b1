package diy

import (
	"context"
	"encoding/json"
	"fmt"
)

const tagsVersion = 1

type tagsFile struct {
	Version int               `json:"version"`
	Tags    map[string]string `json:"tags"`
}

func (s *Stack) tagsKey() string { return s.key(".pulumi-tags") }

// Tags gives the stack's tags, or nil.
func (s *Stack) Tags(ctx context.Context) (map[string]string, error) {
	file := tagsFile{Version: tagsVersion}
	if err := s.readJSON(ctx, s.tagsKey(), &file); err != nil {
		return nil, err
	}
	if file.Version != tagsVersion {
		return nil, fmt.Errorf("%s has version %d, and this version of Flotilla reads %d", s.Bucket.URL(s.tagsKey()), file.Version, tagsVersion)
	}
	return file.Tags, nil
}

// SetTags replaces all tags.
func (s *Stack) SetTags(ctx context.Context, tags map[string]string) error {
	if len(tags) == 0 {
		return s.Bucket.Delete(ctx, s.tagsKey())
	}
	data, err := json.Marshal(tagsFile{Version: tagsVersion, Tags: tags})
	if err != nil {
		return err
	}
	return s.Bucket.Put(ctx, s.tagsKey(), data)
}
