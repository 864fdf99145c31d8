#include <sys/stat.h>

#include "core/spec/limits.h"
#include "tests/core/sources/fixtures.h"

namespace feedline {
namespace {

using testing::ElementsAre;

constexpr char kJpeg[] = "\xff\xd8\xff\xe0";

class ImageFolderTest : public SourceTest {
 protected:
  void Add(const Strings& names, const std::string& bytes = kJpeg) {
    for (const std::string& name : names) dir_.Write(name, bytes);
  }
  void Link(const std::string& name, const std::string& target) {
    fs::create_symlink(target, dir_.path() + "/" + name);
  }
  Strings Names(const std::string& path = "", const Arguments& options = {}) {
    const auto dataset = Open(path, options).value();
    Strings names;
    for (int64_t i = 0; i < dataset->info().num_samples; ++i)
      names.push_back(dataset->SampleName(i));
    return names;
  }
};

TEST_F(ImageFolderTest, HasTorchvisionsOrder) {
  const Strings order = {"1/10.jpg",    "1/2.jpg",     "1/Z.jpg",   "1/z.jpg",  "1/a/z.jpg",
                         "1/a b/x.jpg", "1/a/c/x.jpg", "1-b/x.jpg", "10/x.jpg", "2/x.jpg"};
  Add(order);
  EXPECT_EQ(Names(), order);
  ASSERT_OK_AND_ASSIGN(const auto dataset, Open());
  EXPECT_THAT(dataset->info().classes, ElementsAre("1", "1-b", "10", "2"));
  EXPECT_THAT(Labels(*dataset), ElementsAre(0, 0, 0, 0, 0, 0, 0, 1, 2, 3));
}

TEST_F(ImageFolderTest, NamesThatAreNotUtf8SortAsInPythonAndArePrintable) {
  Add({"\xe9/😀.jpg", "\xe9/\xff.jpg", "\xe9/\x80.jpg", "\xe9/名.jpg"});
  EXPECT_THAT(Names(),
              ElementsAre("\\xe9/名.jpg", "\\xe9/\\x80.jpg", "\\xe9/\\xff.jpg", "\\xe9/😀.jpg"));
  EXPECT_THAT(Open().value()->info().classes, ElementsAre("\\xe9"));
}

TEST_F(ImageFolderTest, ClutterChangesNothing) {
  Add({"a/1.jpg", "b/2.jpg"});
  const std::string clean = Open().value()->info().fingerprint;
  Add({".DS_Store", "a/._1.jpg", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg", "@eaDir/1.jpg",
       "a/@eaDir/1.jpg/t.jpg", "a/Thumbs.db", "a/1.txt", "README.md", "mean.npy"});
  Add({"README", "b/LICENSE"}, "BMW photos, all rights reserved");
  ASSERT_EQ(mkfifo((dir_.path() + "/a/pipe").c_str(), 0600), 0);
  EXPECT_EQ(Open().value()->info().fingerprint, clean);
}

TEST_F(ImageFolderTest, SamplesAreToldByExtensionOrElseByContent) {
  Add({"a.JPEG", "b.heic", "c.jfif", "not_an_image", "x.dat"}, "");
  Add({"d", "e.001"});
  EXPECT_THAT(Names(), ElementsAre("a.JPEG", "b.heic", "c.jfif", "d", "e.001"));
  EXPECT_THAT(Values(*Open().value(), "image"), ElementsAre("", "", "", kJpeg, kJpeg));
}

TEST_F(ImageFolderTest, FlatFolderAndSingleFileHaveNoLabel) {
  Add({"a.jpg", "b.jpg", "notes/a.txt"});
  EXPECT_THAT(FieldNames(*Open().value()), ElementsAre("image"));
  EXPECT_THAT(Names("b.jpg"), ElementsAre("b.jpg"));
  EXPECT_EQ(Open("a.jpg").value()->info().fingerprint, Open("b.jpg").value()->info().fingerprint);
  EXPECT_TRUE(FailsWith(Open("", {{"classes", "a"}}), kInvalidArgument, "not in class folders"));
}

TEST_F(ImageFolderTest, EmptyClassKeepsItsNumberAndClassesPinsThem) {
  Add({"a/1.jpg", "b/.gitkeep", "c/1.jpg"});
  EXPECT_THAT(Labels(*Open().value()), ElementsAre(0, 2));
  ASSERT_OK_AND_ASSIGN(const auto pinned, Open("", {{"classes", Value::List{"x", "c", "y", "a"}}}));
  EXPECT_THAT(Labels(*pinned), ElementsAre(3, 1));
  EXPECT_THAT(pinned->info().classes, ElementsAre("x", "c", "y", "a"));
  EXPECT_NE(pinned->info().fingerprint, Open().value()->info().fingerprint);
  EXPECT_TRUE(FailsWith(Open("", {{"classes", "a"}}), kInvalidArgument, "'c' holds images"));
  EXPECT_TRUE(
      FailsWith(Open("", {{"classes", Value::List{"a", "c", "a"}}}), kInvalidArgument, "twice"));
}

TEST_F(ImageFolderTest, LooseImagesNeedAChoice) {
  Add({"a/1.jpg", "z.jpg"});
  EXPECT_TRUE(FailsWith(Open(), kInvalidArgument, "'z.jpg' lies beside"));
  EXPECT_THAT(Names("", {{"skip_loose_images", true}}), ElementsAre("a/1.jpg"));
  EXPECT_THAT(Names("", {{"labels", false}}), ElementsAre("z.jpg", "a/1.jpg"));
}

TEST_F(ImageFolderTest, SplitsAndWrappersAreNotClasses) {
  Add({"s/train/a/1.jpg", "s/train/b/1.jpg", "s/Val2017/1.jpg", "e/train/a/1.jpg",
       "e/train/b/1.jpg", "e/extra/1.jpg", "w/pets/cat/1.jpg", "w/pets/dog/1.jpg", "v/car/1.jpg",
       "v/train/1.jpg"});
  EXPECT_TRUE(FailsWith(Open("s"), kInvalidArgument, "'data/Val2017', 'data/train'"));
  EXPECT_TRUE(FailsWith(Open("e"), kInvalidArgument, "'data/train'"));
  EXPECT_TRUE(FailsWith(Open("w"), kInvalidArgument, "'data/pets'"));
  EXPECT_OK(Open("s", {{"classes", Value::List{"train", "Val2017"}}}));
  EXPECT_THAT(Labels(*Open("v").value()), ElementsAre(0, 1));
}

TEST_F(ImageFolderTest, FollowsLinksAndEndsLoops) {
  Add({"d/a/1.jpg", "d/b/2.jpg", "outside/3.jpg"});
  Link("d/c", "../outside");
  Link("d/self", ".");
  Link("d/a/up", "../..");
  Link("d/a/to_b", "../b");
  Link("d/b/to_a", "../a");
  EXPECT_THAT(Names("d"),
              ElementsAre("a/1.jpg", "a/to_b/2.jpg", "b/2.jpg", "b/to_a/1.jpg", "c/3.jpg"));
}

TEST_F(ImageFolderTest, LinksThatMultiplyPathsAreRefused) {
  for (int i = 0; i < 30; ++i) {
    Add({absl::StrCat(i, "/x.jpg")});
    for (const char* name : {"/l", "/r"}) Link(absl::StrCat(i, name), absl::StrCat("../", i + 1));
  }
  EXPECT_TRUE(FailsWith(Open(), kResourceExhausted, "remove the links"));
}

TEST_F(ImageFolderTest, DanglingLinksAndPipesAreNamed) {
  Add({"i/a/1.jpg", "c/b/1.jpg", "p/1.jpg"});
  Link("i/a/2.jpg", "none");
  Link("c/a", "none");
  ASSERT_EQ(mkfifo((dir_.path() + "/p/2.jpg").c_str(), 0600), 0);
  EXPECT_TRUE(FailsWith(Open("i"), kNotFound, "'a/2.jpg' is a link to nothing"));
  EXPECT_TRUE(FailsWith(Open("c"), kNotFound, "'a' is a link to nothing"));
  EXPECT_TRUE(FailsWith(Open("p"), kInvalidArgument, "'2.jpg' is a pipe"));
  EXPECT_TRUE(FailsWith(Open("p/2.jpg"), kInvalidArgument, "is a pipe"));
}

TEST_F(ImageFolderTest, OversizedFileIsRefusedBeforeAllocating) {
  fs::resize_file(dir_.Write("a.jpg", ""), kMaxSampleBytes + 1);
  BufferPool buffers;
  EXPECT_TRUE(FailsWith(Open().value()->Read(0, {"image"}, buffers), kResourceExhausted));
}

}  // namespace
}  // namespace feedline
