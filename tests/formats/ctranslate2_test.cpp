// Names, types and codes are those of the specs in the ctranslate2 package. scripts/check-export
// has that package run the exports.

#include <ATen/ops/empty.h>

#include <cmath>
#include <cstring>

#include "data/base/binary.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/ctranslate2/binary.h"
#include "onmt/formats/ctranslate2/folder.h"
#include "tests/formats/released_model.h"
#include "tests/support/failing_files.h"

namespace onmt::test {
namespace {

constexpr const char* kExport = "-format ctranslate2 -o out";

struct Binary {
  explicit Binary(const Path& path = "out/model.bin") {
    const std::string bytes = read_file(path);
    BinaryReader reader(bytes, "model.bin is too short");
    const auto text = [&] {
      const std::string_view stored = reader.bytes(reader.number<std::uint16_t>());
      REQUIRE(stored.ends_with('\0'));
      return std::string(stored.substr(0, stored.size() - 1));
    };
    REQUIRE(reader.number<std::uint32_t>() == 6);
    REQUIRE(text() == "TransformerSpec");
    REQUIRE(reader.number<std::uint32_t>() == 7);
    const std::map<int, at::ScalarType> types{{0, at::kFloat}, {1, at::kChar}, {2, at::kShort},
                                              {3, at::kInt},   {4, at::kHalf}, {5, at::kBFloat16}};
    for (auto count = reader.number<std::uint32_t>(); count > 0; --count) {
      at::Tensor& tensor = variables[text()];
      std::vector<std::int64_t> shape(reader.number<std::uint8_t>());
      for (std::int64_t& size : shape) size = reader.number<std::uint32_t>();
      tensor = at::empty(shape, types.at(reader.number<std::uint8_t>()));
      const std::string_view values = reader.field();
      REQUIRE(values.size() == tensor.nbytes());
      std::memcpy(tensor.data_ptr(), values.data(), values.size());
    }
    for (auto count = reader.number<std::uint32_t>(); count > 0; --count) {
      const std::string alias = text();
      aliases[alias] = text();
    }
    REQUIRE(reader.at_end());
  }

  [[nodiscard]] at::Tensor operator[](const std::string& name) const {
    INFO(name);
    return variables.at(aliases.contains(name) ? aliases.at(name) : name);
  }
  [[nodiscard]] bool has(const std::string& name) const {
    return variables.contains(name) || aliases.contains(name);
  }
  [[nodiscard]] bool has_attribute(const std::string& name, at::ScalarType type,
                                   double value) const {
    const at::Tensor found = (*this)[name];
    return found.dim() == 0 && found.scalar_type() == type && found.item<double>() == value;
  }

  std::map<std::string, at::Tensor> variables;
  std::map<std::string, std::string> aliases;
};

// Our parameters' names by CTranslate2's, with every part that a layer can have.
std::map<std::string, std::string> expected_names(int encoder_layers, int decoder_layers) {
  std::map<std::string, std::string> names{
      {"encoder/embeddings_0/weight", "encoder.embeddings.weight"},
      {"decoder/embeddings/weight", "decoder.embeddings.weight"}};
  const auto linear = [&](const std::string& theirs, const std::string& ours) {
    names[theirs + "/weight"] = ours + ".weight";
    names[theirs + "/bias"] = ours + ".bias";
  };
  const auto norm = [&](const std::string& theirs, const std::string& ours) {
    names[theirs + "/layer_norm/gamma"] = ours + ".norm.weight";
    names[theirs + "/layer_norm/beta"] = ours + ".norm.bias";
  };
  linear("decoder/projection", "generator");
  for (const auto& [stack, depth] :
       {std::pair{"encoder", encoder_layers}, {"decoder", decoder_layers}}) {
    norm(stack, stack);
    for (int index = 0; index < depth; ++index) {
      const std::string theirs = fmt::format("{}/layer_{}/", stack, index);
      const std::string ours = fmt::format("{}.layers.{}.", stack, index);
      norm(theirs + "self_attention", ours + "self_attention");
      linear(theirs + "self_attention/linear_0", ours + "self_attention.query_key_value");
      linear(theirs + "self_attention/linear_1", ours + "self_attention.output");
      names[theirs + "self_attention/relative_position_keys"] =
          ours + "self_attention.distances.weight";
      names[theirs + "self_attention/relative_position_values"] =
          ours + "self_attention.distances.weight";
      norm(theirs + "ffn", ours + "feed_forward");
      linear(theirs + "ffn/linear_0", ours + "feed_forward.inner");
      linear(theirs + "ffn/linear_0_noact", ours + "feed_forward.factor");
      linear(theirs + "ffn/linear_1", ours + "feed_forward.outer");
      if (theirs.starts_with("encoder")) continue;
      norm(theirs + "attention", ours + "cross_attention");
      linear(theirs + "attention/linear_0", ours + "cross_attention.query");
      linear(theirs + "attention/linear_1", ours + "cross_attention.key_value");
      linear(theirs + "attention/linear_2", ours + "cross_attention.output");
    }
  }
  return names;
}

ModelSpec tied_options() {
  ModelSpec options = small_model_options();
  options.encoder_layers = options.decoder_layers = 1;
  options.share_embeddings = options.tie_output = true;
  return options;
}

TEST_CASE_METHOD(ScratchFolder,
                 "an export has each weight under CTranslate2's name, and no other") {
  ModelSpec options = small_model_options();
  options.encoder_layers = 1;
  options.absolute_positions = false;
  options.attention.max_relative_position = 2;
  options.feed_forward.activation = Activation::gated_gelu;
  options.norm.epsilon = 0.25;
  SavedModel saved(options);
  saved.description.vocabularies.target = numbered_vocabulary("\"ä", {.start = 3});
  CHECK_THAT(saved.release(kExport), ContainsSubstring("tokenize it as the training text was"));

  const Binary binary;
  const auto names = expected_names(1, 2);
  for (const auto& [theirs, ours] : names) {
    INFO(theirs);
    CHECK(binary[theirs].equal(saved.weights(ours)));
  }
  for (const auto& [name, tensor] : binary.variables) {
    INFO(name);
    CHECK((tensor.dim() == 0 || names.contains(name)));
  }
  for (const std::string stack : {"encoder", "decoder"}) {
    CHECK(binary.has_attribute(stack + "/num_heads", at::kShort, 3));
    CHECK(binary.has_attribute(stack + "/pre_norm", at::kChar, 1));
    CHECK(binary.has_attribute(stack + "/activation", at::kChar, 3));
    CHECK(binary.has_attribute(stack + "/scale_embeddings", at::kChar, 0));
  }
  const Json config = Json::parse(read_file("out/config.json"));
  CHECK(config.at("layer_norm_epsilon") == 0.25);
  CHECK(config.at("decoder_start_token") == "</s>");
  CHECK(Json::parse(read_file("out/source_vocabulary.json")).at(22) == "w22");
  CHECK(Json::parse(read_file("out/target_vocabulary.json")).at(22) == "\"ä22");
}

TEST_CASE_METHOD(ScratchFolder, "an export tells CTranslate2 the model's positions and norms") {
  const std::string table = "encoder/position_encodings/encodings";
  ModelSpec options = tied_options();
  SavedModel(options).release(kExport);
  const Binary sines;
  CHECK(sines.has_attribute("decoder/scale_embeddings", at::kChar, 1));
  CHECK(sines.has_attribute("decoder/activation", at::kChar, 0));
  CHECK(sines[table].sizes().vec() == std::vector<std::int64_t>{4096, 24});
  for (const int position : {0, 1, 4095}) {
    const double angle = position / std::pow(10000, 2.0 / 24);
    CHECK(std::abs(sines[table][position][2].item<double>() - std::sin(angle)) < 1e-6);
    CHECK(std::abs(sines[table][position][3].item<double>() - std::cos(angle)) < 1e-6);
  }

  options.absolute_positions = false;
  SavedModel(options).release(kExport);
  CHECK(Binary()[table].abs().max().item<float>() == 0);

  options.attention.rotary = {.interleaves = true, .theta = 100, .width = 4};
  options.norm.position = NormPosition::post;
  options.norm.kind = NormKind::rms;
  options.feed_forward.activation = Activation::swish;
  SavedModel(options).release(kExport);
  const Binary rotary;
  CHECK_FALSE(rotary.has(table));
  for (const std::string stack : {"encoder", "decoder"}) {
    const std::string attention = stack + "/layer_0/self_attention/";
    CHECK(rotary.has_attribute(attention + "rotary_dim", at::kInt, 4));
    CHECK(rotary.has_attribute(attention + "rotary_interleave", at::kChar, 1));
    CHECK(rotary.has_attribute(attention + "rotary_base", at::kFloat, 100));
    CHECK(rotary.has_attribute(stack + "/pre_norm", at::kChar, 0));
    CHECK(rotary.has_attribute(stack + "/activation", at::kChar, 2));
    CHECK(rotary.has(attention + "layer_norm/gamma"));
    CHECK_FALSE(rotary.has(attention + "layer_norm/beta"));
    CHECK_FALSE(rotary.has(stack + "/layer_norm/gamma"));
  }
}

TEST_CASE_METHOD(ScratchFolder,
                 "an export stores a tied table once, quantized as CTranslate2 does it") {
  const SavedModel saved(tied_options());
  const at::Tensor original = saved.weights("embeddings.weight");
  const std::string table = "decoder/embeddings/weight";
  const auto exported = [&](std::string_view quantization) {
    saved.release(fmt::format("{} -q {}", kExport, quantization));
    return Binary();
  };

  const Binary bytes = exported("int8_float16");
  CHECK(bytes.aliases.at("encoder/embeddings_0/weight") == table);
  CHECK(bytes.aliases.at("decoder/projection/weight") == table);
  CHECK(bytes[table].scalar_type() == at::kChar);
  CHECK(bytes[table + "_scale"].scalar_type() == at::kFloat);
  CHECK(bytes[table + "_scale"].mul(original.abs().amax(1)).sub(127).abs().max().item<float>() <
        1e-4);
  CHECK(original.mul(bytes[table + "_scale"].unsqueeze(1))
            .sub(bytes[table])
            .abs()
            .max()
            .item<float>() <= 0.5);
  CHECK(bytes["decoder/projection/bias"].equal(saved.weights("generator.bias").to(at::kHalf)));
  CHECK(bytes["decoder/position_encodings/encodings"].scalar_type() == at::kHalf);

  const Binary words = exported("int16");
  CHECK(words[table].scalar_type() == at::kShort);
  CHECK(words[table].abs().max().item<int>() == 1024);
  CHECK(words[table + "_scale"].dim() == 0);
  CHECK(original.mul(words[table + "_scale"]).sub(words[table]).abs().max().item<float>() <= 0.5);

  const Binary halves = exported("bfloat16");
  CHECK(halves[table].equal(original.to(at::kBFloat16)));
  CHECK_FALSE(halves.has(table + "_scale"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "an export brings each side's subword files, and says how to use them") {
  const std::string merges = "#version: 0.2\na b\n";
  SavedModel saved(tied_options());
  saved.description.pipeline = {
      .transforms = {"prefix", "bpe", "suffix"},
      .options = {{"src_prefix", Tokens{"<2de>"}},
                  {"tgt_prefix", Tokens{"<de>"}},
                  {"src_suffix", Tokens{"<end>"}}},
      .subword_types = {SubwordType::bpe, SubwordType::bpe},
      .subword_models = {make_subword_model(SubwordType::bpe, merges, "", {"a@@", "b"}),
                         make_subword_model(SubwordType::bpe, merges + "b c\n", "")}};
  const std::string log = saved.release(kExport);
  for (const char* step :
       {"input, step 2: put '<2de>' before it",
        "input, step 3: cut it by subword-nmt's apply-bpe with source_merges.txt",
        "merges.txt, restricted to source_allowed_pieces.txt",
        "input, step 4: put '<end>' after it", "output, step 1: join",
        "output, step 2: remove '<de>'"})
    CHECK_THAT(log, ContainsSubstring(step));
  CHECK(read_file("out/source_merges.txt") == merges);
  CHECK(read_file("out/target_merges.txt") == merges + "b c\n");
  CHECK(read_file("out/source_allowed_pieces.txt") == "a@@ 1\nb 1\n");
  CHECK(Json::parse(read_file("out/tokenization.json")).at("tgt_subword_model") ==
        "target_merges.txt");

  SavedModel(tied_options()).release(kExport + std::string("/"));
  CHECK(list_files("out") ==
        Tokens{"config.json", "model.bin", "shared_vocabulary.json", "tokenization.json"});
}

TEST_CASE_METHOD(ScratchFolder, "what CTranslate2 cannot express is refused by name") {
  CHECK_THAT(SavedModel(other_model_options()[0]).refusal(kExport),
             ContainsSubstring("cannot express an RNN"));
  CHECK_FALSE(path_exists("out"));
  for (const ModelSpec& spec : other_model_options())
    CHECK(ctranslate2_obstacle(spec).empty() ==
          (!spec.rnn && spec.attention.window == 0 && !spec.has_ssru(Side::target)));
  CHECK(ctranslate2_obstacle({.hidden_size = 32768, .attention = {.heads = 32768}}) ==
        "heads: 32768");
}

TEST_CASE_METHOD(ScratchFolder, "an export replaces no folder that holds anything else") {
  namespace fs = std::filesystem;
  const SavedModel saved(tied_options());
  CHECK_THAT(saved.refusal("-format ctranslate2 -o model"), ContainsSubstring("is not a folder"));
  CHECK_THAT(saved.refusal("-format ctranslate2 -o ."), ContainsSubstring("working directory"));

  fs::create_directory("out");
  write_file("out/config.json", "another program's");
  CHECK_THAT(saved.refusal(kExport), ContainsSubstring("holds config.json, which would be lost"));
  fs::remove("out/config.json");
  fs::create_directory("out.tmp0");
  write_file("out.tmp0/notes", "kept");
  saved.release(kExport);
  CHECK(read_file("out.tmp0/notes") == "kept");

  write_file("out/notes", "kept");
  CHECK_THAT(saved.refusal(kExport), ContainsSubstring("holds notes, which would be lost"));
  fs::remove("out/notes");
  fs::create_directory_symlink("out", "link");
  saved.release("-format ctranslate2 -o link -q int8");
  CHECK(fs::is_symlink("link"));
  CHECK(Binary().has("decoder/embeddings/weight_scale"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "a failure at any step of an export leaves the old folder or the new") {
  ModelSpec options = tied_options();
  options.absolute_positions = false;
  options.attention.max_relative_position = 1;
  SavedModel saved(options);
  const auto content = [] {
    std::map<std::string, std::string> files;
    for (const std::string& name : list_files("out")) files[name] = read_file("out/" + name);
    return files;
  };
  saved.description.options.norm.epsilon = 0.5;
  saved.release(kExport + std::string(" -q int8"));
  const auto old_content = content();
  saved.description.options.norm.epsilon = 0.25;
  saved.release(kExport);
  const auto new_content = content();

  int failures = 0;
  for (bool has_struck = true; has_struck; failures += has_struck ? 1 : 0) {
    for (const auto& [name, bytes] : old_content) write_file("out/" + name, bytes);
    const std::string error = error_of<IoError>([&] {
      log_of([&] {
        const FailingFiles failing(failures, FileFault::once);
        write_ctranslate2_folder("out", saved.description, *saved.model, {});
      });
    });
    has_struck = FailingFiles::has_struck();
    INFO(failures << ": " << error);
    const bool succeeded = error == "(nothing was thrown)";
    CHECK((content() == new_content || (!succeeded && content() == old_content)));
    if (content() == old_content) CHECK_FALSE((path_exists("out.tmp0") || path_exists("out.tmp1")));
  }
  CHECK(failures > 20);
}

}  // namespace
}  // namespace onmt::test
