#include "data/input/foreign_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/paths.h"

namespace onmt {
namespace {

using Start = std::string_view;
using std::string_view_literals::operator""sv;

bool has_at(Start start, std::size_t offset, std::string_view signature) {
  return start.substr(std::min(offset, start.size())).starts_with(signature);
}

// The name of a zip archive's first member; empty for another file.
std::string_view first_member(Start start) {
  constexpr std::size_t kNameOffset = 30;
  if (!start.starts_with("PK\x03\x04") || start.size() < kNameOffset) return {};
  return start.substr(kNameOffset, static_cast<unsigned char>(start[26]));
}

constexpr std::string_view kUseOriginal =
    "it cannot be imported, so give onmt-model import the model that it was made from";
constexpr std::string_view kGiveAsModel =
    "give it as -model or train_from, or to onmt-model import";
constexpr std::string_view kSaveAsText = "save it as tab-separated text";
constexpr std::string_view kNameMember =
    "unpack it, or for a corpus name a member as if it were a folder, as in path_src: "
    "corpus.zip/train.en";

constexpr auto kForeignFiles = std::to_array<ForeignFile>({
    {"a Parquet file", "read it with path_parquet",
     [](Start start) { return start.starts_with("PAR1\x15"); }},
    {"an Arrow file", "have its dataset write Parquet, and read that with path_parquet",
     [](Start start) {
       return start.starts_with("ARROW1\0"sv) || start.starts_with("\xff\xff\xff\xff");
     }},
    {.name = "a PyTorch file",
     .advice = "convert an OpenNMT-py model with onmt-model import; for a vocabulary, give a list "
               "of tokens, or a path that does not exist yet to have it counted",
     .matches =
         [](Start start) {
           return first_member(start).ends_with("data.pkl") ||
                  start.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46");
         },
     .is_importable = true},
    {"a Python pickle", "write what it holds as lines of text",
     [](Start start) {
       return start.starts_with("\x80\x04\x95") || start.starts_with("\x80\x05\x95") ||
              start.starts_with("\x80\x03") || start.starts_with("\x80\x02");
     },
     /*is_importable=*/true},
    {"a NumPy archive, in which Marian saves its models", kGiveAsModel,
     [](Start start) { return first_member(start).ends_with(".npy"); }, /*is_importable=*/true},
    {"an office file", kSaveAsText,
     [](Start start) {
       const std::string_view member = first_member(start);
       return start.starts_with("\xd0\xcf\x11\xe0") || member == "mimetype" ||
              member == "[Content_Types].xml" || member.starts_with("_rels/") ||
              member.starts_with("docProps/") || member.starts_with("xl/");
     }},
    {.name = "a zip archive",
     .advice = kNameMember,
     .matches = [](Start start) { return start.starts_with("PK\x03\x04"); },
     .is_importable = true},
    {"a tar archive", kNameMember,
     [](Start start) {
       return has_at(start, 257, "ustar\0"sv) || has_at(start, 257, "ustar  \0"sv);
     }},
    {"compressed with bzip2", "pipe it through bzcat",
     [](Start start) { return has_at(start, 4, "1AY&SY"); }},
    {.name = "a safetensors file",
     .advice =
         "if it holds another toolkit's model, give its folder or .pt file to onmt-model import",
     .matches = [](Start start) { return has_at(start, 4, "\0\0\0\0{\""sv); },
     .is_importable = true},
    {"a SentencePiece model", "give it as src_subword_model, with the sentencepiece transform",
     [](Start start) { return start.starts_with("\n\x0e\n\x05<unk>\x15"); }},
    {"a CTranslate2 model", kUseOriginal,
     [](Start start) { return has_at(start, 1, "\0\0\0"sv) && has_at(start, 6, "Transformer"); }},
    {"a GGUF model", kUseOriginal,
     [](Start start) { return start.starts_with("GGUF") && has_at(start, 5, "\0\0\0"sv); }},
    {"an HDF5 file, in which TensorFlow saves its models", kUseOriginal,
     [](Start start) { return start.starts_with("\x89HDF\r\n"); }},
    {"an ONNX model", kUseOriginal,
     [](Start start) { return start.starts_with('\x08') && has_at(start, 2, "\x12\x07pytorch"); }},
    {"a compiled gettext catalogue", "give it as a corpus's path_mo, or convert it with msgunfmt",
     [](Start start) { return start.starts_with("\xde\x12\x04\x95"); }},
    {"a PDF document", "extract its text first, as pdftotext does",
     [](Start start) { return start.starts_with("%PDF-1."); }},
    {"a Git LFS pointer, and not the file itself", "run git lfs pull",
     [](Start start) { return start.starts_with("version https://git-lfs.github.com/spec/"); }},
});

const ForeignFile* recognize_folder(const Path& folder) {
  static constexpr ForeignFile kCTranslate2{"a CTranslate2 model", kUseOriginal};
  static constexpr ForeignFile kEole{"an Eole model", kGiveAsModel, nullptr, true};
  static constexpr ForeignFile kHuggingFace{"a Hugging Face model", kGiveAsModel, nullptr, true};
  static constexpr ForeignFile kMarian{"a model in Marian's own format", kGiveAsModel, nullptr,
                                       true};
  if (path_exists(folder / "model.bin")) return &kCTranslate2;
  if (path_exists(folder / "model.00.safetensors")) return &kEole;
  if (path_exists(folder / "config.json")) return &kHuggingFace;
  return path_exists(folder / "decoder.yml") ? &kMarian : nullptr;
}

}  // namespace

std::string ForeignFile::describe(std::string_view file) const {
  return fmt::format("{} is {}; {}", file, name, advice);
}

const ForeignFile* recognize_file(std::string_view start) {
  const auto* found = std::ranges::find_if(
      kForeignFiles, [&](const ForeignFile& known) { return known.matches(start); });
  return found == kForeignFiles.end() ? nullptr : found;
}

const ForeignFile* recognize_path(const Path& path) {
  std::error_code missing;
  if (!is_regular_file(path, missing)) return recognize_folder(path);
  const File file = File::open(path);
  return recognize_file(file.read_at(0, std::min<std::uint64_t>(file.size(), 512)));
}

bool starts_as_json(std::string_view start) {
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  const std::size_t next = start.find_first_not_of(" \t\r\n{", 1);
  if (next == std::string_view::npos || start[next] != '"') return false;
  const std::size_t end = start.find_first_of("\"\n", next + 1);
  return end != std::string_view::npos &&
         (has_at(start, end, "\":") || (start[0] == '[' && has_at(start, end, "\",")));
}

}  // namespace onmt
