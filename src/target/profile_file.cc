#include "target/profile_file.h"

#include <rapidjson/document.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>

#include <algorithm>

#include "graph/microsoft.h"
#include "support/nearest.h"

namespace pt2onnx::inline target {
namespace {

using Setting = rapidjson::Value;

constexpr int kProfileVersion = 1;
constexpr size_t kLongestList = 4096;

constexpr std::pair<std::string_view, Quirk> kQuirkNames[] = {
    {"integers-through-floats", Quirk::kIntegersThroughFloats},
    {"narrow-scatters", Quirk::kNarrowScatters},
    {"few-one-hots", Quirk::kFewOneHots},
    {"few-resize-ranks", Quirk::kFewResizeRanks},
    {"narrow-pool-pads", Quirk::kNarrowPoolPads},
    {"extrema-skip-nan", Quirk::kExtremaSkipNaN},
    {"pools-skip-special-values", Quirk::kPoolsSkipSpecialValues},
    {"sorts-misplace-nan", Quirk::kSortsMisplaceNaN},
    {"roots-lose-infinity", Quirk::kRootsLoseInfinity},
    {"powers-miss-zero", Quirk::kPowersMissZero},
    {"float32-inverse-dft", Quirk::kFloat32InverseDft},
    {"pools-absorb-zeros", Quirk::kPoolsAbsorbZeros},
    {"float32-fusions", Quirk::kFloat32Fusions},
    {"saturating-products", Quirk::kSaturatingProducts},
    {"rounded-activations", Quirk::kRoundedActivations},
    {"rounded-weights", Quirk::kRoundedWeights},
    {"unsigned-activations", Quirk::kUnsignedActivations},
    {"quantized-results", Quirk::kQuantizedResults},
    {"fragile-products", Quirk::kFragileProducts},
    {"32-bit-integers", Quirk::k32BitIntegers},
    {"integers-through-float32", Quirk::kIntegersThroughFloat32},
    {"saturating-casts", Quirk::kSaturatingCasts},
    {"uint8-only-at-the-ends", Quirk::kUint8OnlyAtTheEnds},
    {"clamps-skip-nan", Quirk::kClampsSkipNaN},
    {"extrema-miss-infinity", Quirk::kExtremaMissInfinity},
    {"no-negative-indices", Quirk::kNoNegativeIndices},
    {"sizes-on-the-host", Quirk::kSizesOnTheHost},
    {"powers-skip-nan", Quirk::kPowersSkipNaN},
    {"slow-skip-norm", Quirk::kSlowSkipNorm},
};

constexpr std::pair<std::string_view, ShapeSupport> kShapeSupports[] = {
    {"any", ShapeSupport::kAny}, {"from-inputs", ShapeSupport::kFromInputs}, {"fixed", ShapeSupport::kFixed}};

void expect_setting(bool holds, std::string_view kind) {
  if (!holds) throw Error(kBadFile, "it has to be {}", kind);
}

std::string setting_text(const Setting& setting) {
  expect_setting(setting.IsString(), "a string");
  return {setting.GetString(), setting.GetStringLength()};
}

int setting_opset(const Setting& setting) {
  expect_setting(setting.IsInt() && setting.GetInt() >= kOldestOpset,
                 fmt::format("a whole number from {} up", kOldestOpset));
  return setting.GetInt();
}

std::vector<std::string> setting_texts(const Setting& setting) {
  const auto is_text = [](const Setting& item) { return item.IsString(); };
  expect_setting(
      setting.IsArray() && setting.Size() <= kLongestList && std::all_of(setting.Begin(), setting.End(), is_text),
      fmt::format("a list of at most {} strings", kLongestList));
  std::vector<std::string> texts;
  for (const Setting& item : setting.GetArray()) texts.push_back(setting_text(item));
  return texts;
}

template <typename Meaning, size_t kCount>
Meaning meaning_of(const std::string& word, const std::pair<std::string_view, Meaning> (&table)[kCount]) {
  std::vector<std::string> words;
  for (const auto& [known, meaning] : table) {
    if (known == word) return meaning;
    words.emplace_back(known);
  }
  throw Error(kBadFile, "`{}` is unknown", word).help("the nearest are {}", nearest_names(word, words));
}

void read_quirks(const Setting& setting, Profile& profile) {
  expect_setting(setting.IsObject(), "an object of names with true or false");
  for (const auto& member : setting.GetObject()) {
    expect_setting(member.value.IsBool(), "an object of names with true or false");
    const Quirk quirk = meaning_of(setting_text(member.name), kQuirkNames);
    profile.quirks.erase(quirk);
    if (member.value.GetBool()) profile.quirks.insert(quirk);
  }
}

void read_operators(const Setting& setting, Profile& profile) {
  profile.operators.emplace();
  for (const std::string& name : setting_texts(setting)) {
    require_onnx_operator(name);
    profile.operators->insert(name);
  }
}

void read_lacks(const Setting& setting, Profile& profile) {
  for (const std::string& text : setting_texts(setting)) profile.lacks.emplace_back(text);
}

void read_absent_dtypes(const Setting& setting, Profile& profile) {
  for (const std::string& name : setting_texts(setting)) {
    const std::optional<DType> dtype = dtype_named(name);
    if (!dtype) throw Error(kBadFile, "`{}` is no dtype", name).help("use PyTorch's names, such as float64");
    profile.absent_dtypes.insert(*dtype);
  }
}

void read_domains(const Setting& setting, Profile& profile) {
  profile.domains.clear();
  for (const std::string& name : setting_texts(setting)) {
    if (name != kMicrosoftDomain)
      throw Error(kBadFile, "the only domain is `{}`, and not `{}`", kMicrosoftDomain, name);
    profile.domains.insert(name);
  }
}

using KeyReader = void (*)(const Setting&, Profile&);

constexpr std::pair<std::string_view, KeyReader> kProfileKeys[] = {
    {"profile_version", [](const Setting&, Profile&) {}},
    {"extends", [](const Setting&, Profile&) {}},
    {"name", [](const Setting& s, Profile& p) { p.name = setting_text(s); }},
    {"evidence", [](const Setting& s, Profile& p) { p.evidence = setting_text(s); }},
    {"opset", [](const Setting& s, Profile& p) { p.opset = setting_opset(s); }},
    {"oldest_opset", [](const Setting& s, Profile& p) { p.oldest_opset = setting_opset(s); }},
    {"newest_opset", [](const Setting& s, Profile& p) { p.newest_opset = setting_opset(s); }},
    {"operators", read_operators},
    {"lacks", read_lacks},
    {"lacks_dtypes", read_absent_dtypes},
    {"shapes", [](const Setting& s, Profile& p) { p.shapes = meaning_of(setting_text(s), kShapeSupports); }},
    {"checks",
     [](const Setting& s, Profile& p) {
       expect_setting(s.IsBool(), "true or false");
       p.enforces_checks = s.GetBool();
     }},
    {"domains", read_domains},
    {"quirks", read_quirks},
};

Profile profile_of(const Setting& root, const std::string& origin) {
  expect_setting(root.IsObject(), "a JSON object");
  const auto version = root.FindMember("profile_version");
  // RapidJSON's comparison of a value with a number calls itself for ever under GCC 12 in C++20.
  if (version == root.MemberEnd() || !version->value.IsInt() || version->value.GetInt() != kProfileVersion) {
    throw Error(kBadFile, "its `profile_version` has to be {}, the only one that this pt2onnx reads", kProfileVersion);
  }
  const auto base = root.FindMember("extends");
  Profile profile = base == root.MemberEnd() ? Profile() : built_in_profile(setting_text(base->value));
  profile.name = origin;
  profile.is_chosen = true;
  std::set<std::string> seen;
  for (const auto& member : root.GetObject()) {
    const std::string key = setting_text(member.name);
    const KeyReader read = meaning_of(key, kProfileKeys);
    if (!seen.insert(key).second) throw Error(kBadFile, "`{}` is given twice", key);
    try {
      read(member.value, profile);
    } catch (const Error& error) {
      throw Error(kBadFile, "in `{}`, {}", key, error.message()).help("{}", error.advice());
    }
  }
  if (!seen.contains("opset"))
    profile.opset = std::max(profile.oldest_opset, std::min(profile.opset, profile.newest_opset));
  if (profile.opset < profile.oldest_opset || profile.opset > profile.newest_opset) {
    throw Error(kBadFile, "its `opset` does not lie between `oldest_opset` and `newest_opset`");
  }
  return profile;
}

}  // namespace

Profile read_profile(std::string_view bytes, const std::string& origin) {
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseCommentsFlag |
                              rapidjson::kParseTrailingCommasFlag | rapidjson::kParseValidateEncodingFlag;
  if (bytes.size() > kLargestProfile) {
    throw Error(kLimitExceeded, "`{}` is larger than the limit of {} bytes for a target's profile", origin,
                kLargestProfile);
  }
  try {
    rapidjson::MemoryStream memory(bytes.data(), bytes.size());
    rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> text(memory);
    rapidjson::Document document;
    if (document.ParseStream<kFlags, rapidjson::AutoUTF<unsigned>>(text).HasParseError()) {
      const std::string_view before = bytes.substr(0, document.GetErrorOffset());
      throw Error(kBadFile, "line {} is not JSON: {}", std::count(before.begin(), before.end(), '\n') + 1,
                  rapidjson::GetParseError_En(document.GetParseError()));
    }
    return profile_of(document, origin);
  } catch (const Error& error) {
    throw Error(kBadFile, "`{}` is no profile of a target: {}", origin, error.message()).help("{}", error.advice());
  }
}

}  // namespace pt2onnx::inline target
