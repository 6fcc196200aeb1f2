"""Tiny random models of the real architectures, saved and loaded as real checkpoints are."""

from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import torch
import transformers as tf

import hf_clsp
from hf_clsp import InputError
from hf_clsp.embedding.choices import BLIP2, DINOV2_SMALL, cuda_bytes
from hf_clsp.embedding.encoder import choose_encoder, recorded_encoder
from tests.support.data import encoded, image_dataset, pictures, snapshot, vectors_of

SMALL = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "initializer_range": 0.2}
VISION = {"hidden_size": 16, "image_size": 28, "patch_size": 14, **SMALL}
TEXT = {"hidden_size": 16, "vocab_size": 10, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2, **SMALL}
SQUARE = {"height": 28, "width": 28}


def blip2():
    config = tf.Blip2Config(
        vision_config=VISION, qformer_config={"hidden_size": 12, **SMALL}, num_query_tokens=4, image_text_hidden_size=8
    )
    model = tf.Blip2VisionModelWithProjection(config)
    # Query tokens start at zero, which would make the first equal to every other.
    torch.nn.init.normal_(model.query_tokens)

    def feature(inputs):
        seen = []
        hook = model.qformer.register_forward_hook(lambda module, args, output: seen.append(output[0]))
        model(**inputs)
        hook.remove()
        assert not torch.allclose(seen[0][:, 0], seen[0].mean(dim=1), atol=1e-2)
        return seen[0][:, 0]

    return model, tf.BlipImageProcessorPil(size=SQUARE), feature


def clip():
    model = tf.CLIPModel(tf.CLIPConfig(vision_config=VISION, text_config=TEXT, projection_dim=6))
    processor = tf.CLIPImageProcessorPil(size={"shortest_edge": 28}, crop_size=SQUARE)
    return model, processor, lambda inputs: model.visual_projection(model.vision_model(**inputs).pooler_output)


def siglip():
    model = tf.SiglipModel(tf.SiglipConfig(vision_config=VISION, text_config=TEXT))
    return model, tf.SiglipImageProcessorPil(size=SQUARE), lambda inputs: model.vision_model(**inputs).pooler_output


def siglip2():
    vision = {"hidden_size": 16, "patch_size": 14, "num_patches": 4, **SMALL}
    model = tf.Siglip2Model(tf.Siglip2Config(vision_config=vision, text_config=TEXT))
    processor = tf.Siglip2ImageProcessorPil(patch_size=14, max_num_patches=4)
    return model, processor, lambda inputs: model.get_image_features(**inputs).pooler_output


def dinov2():
    model = tf.Dinov2Model(tf.Dinov2Config(**VISION))
    processor = tf.BitImageProcessorPil(size={"shortest_edge": 32}, crop_size=SQUARE)
    return model, processor, lambda inputs: model(**inputs).last_hidden_state[:, 0]


def vit():
    model = tf.ViTForImageClassification(tf.ViTConfig(**VISION))
    return model, tf.ViTImageProcessorPil(size=SQUARE), lambda inputs: model.vit(**inputs).last_hidden_state[:, 0]


def resnet():
    model = tf.ResNetForImageClassification(tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]))
    processor = tf.ConvNextImageProcessorPil(size={"shortest_edge": 28})
    return model, processor, lambda inputs: model.resnet(**inputs).last_hidden_state.mean(dim=(2, 3))


def from_timm(architecture):
    import timm

    pretrained_cfg = timm.get_pretrained_cfg(architecture).to_dict()
    config = tf.TimmWrapperConfig(architecture=architecture, pretrained_cfg=pretrained_cfg)
    model = tf.TimmWrapperForImageClassification(config)
    backbone = model.timm_model

    def feature(inputs):
        return backbone.forward_head(backbone.forward_features(inputs["pixel_values"]), pre_logits=True)

    return model, tf.TimmWrapperImageProcessor(pretrained_cfg, architecture), feature


def timm_resnet():
    return from_timm("test_resnet")


def timm_vit():
    return from_timm("test_vit")


def saved(family, seed=0):
    torch.manual_seed(seed)
    model, processor, feature = family()
    model.eval().save_pretrained("encoder")
    processor.save_pretrained("encoder")
    return processor, feature


@pytest.mark.parametrize("family", [blip2, clip, siglip, siglip2, dinov2, vit, resnet, timm_resnet, timm_vit])
def test_each_family_gives_its_feature_and_takes_another_size(family):
    processor, feature = saved(family)
    data = pictures(5)
    with torch.no_grad():
        expected = feature(processor(data["img"][:], return_tensors="pt")).numpy()
    # Some random models give tiny numbers, which any fixed tolerance would pass.
    tolerance = 1e-4 * float(np.abs(expected).max())
    assert vectors_of(hf_clsp.embed(data, "encoder", batch_size=2)) == pytest.approx(expected, abs=tolerance)

    resized = vectors_of(hf_clsp.embed(data, "encoder", image_size=112))
    assert resized.shape == expected.shape
    assert not np.allclose(resized, expected, atol=tolerance)


def test_image_size_resizes_the_whole_image_without_cropping():
    processor, feature = saved(dinov2)
    data = pictures(3)
    squares = [image.resize((42, 42), PIL.Image.Resampling.BICUBIC) for image in data["img"]]
    pixels = (np.stack(squares) / 255 - processor.image_mean) / processor.image_std
    with torch.no_grad():
        expected = feature({"pixel_values": torch.tensor(pixels).float().permute(0, 3, 1, 2)}).numpy()
    assert vectors_of(hf_clsp.embed(data, "encoder", image_size=42)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", [dinov2, vit])
def test_tiny_images_are_not_mistaken_for_channels(family):
    saved(family)
    files = [encoded(PIL.Image.new("RGB", size, (200, 30, 90))) for size in [(28, 28), (1, 1), (3, 3), (9, 3), (9, 1)]]
    vectors = vectors_of(hf_clsp.embed(image_dataset(files), "encoder"))
    assert vectors == pytest.approx(np.tile(vectors[0], (5, 1)), abs=1e-4)


def test_a_second_run_loads_no_model_until_the_weights_change(monkeypatch):
    saved(dinov2)
    first = vectors_of(hf_clsp.embed(pictures(4), "encoder"))
    with monkeypatch.context() as patch:
        patch.delattr(tf.AutoModel.__base__, "from_pretrained")
        assert (vectors_of(hf_clsp.embed(pictures(4), "encoder")) == first).all()
    saved(dinov2, seed=1)
    assert not np.allclose(vectors_of(hf_clsp.embed(pictures(4), "encoder")), first)


def test_blip2_is_a_short_name_and_the_card_records_its_feature(hub):
    saved(blip2)
    repo = hub.add_repo("Salesforce/blip2-itm-vit-g", snapshot("encoder"), kind="models")
    embedded = hf_clsp.embed(pictures(4), "blip2")
    assert (vectors_of(embedded) == vectors_of(hf_clsp.embed(pictures(4), "encoder"))).all()
    card = (hf_clsp.save(embedded, "out") / "README.md").read_text()
    assert f"Salesforce/blip2-itm-vit-g, revision {repo.sha[:12]} (the Q-Former's first query token)" in card


def test_only_blip2s_vision_model_computes_in_half_precision():
    saved(blip2)
    loaded, seen = choose_encoder("encoder", None, for_text=False, precision="bfloat16").load(), {}
    for name, module in loaded.model.named_modules():
        if isinstance(module, torch.nn.Linear):
            part = seen.setdefault(name.partition(".")[0], set())
            module.register_forward_hook(lambda module, args, output, part=part: part.add(output.dtype))
    loaded.embed(pictures(2)["img"][:])
    assert (seen["vision_model"], seen["qformer"]) == ({torch.bfloat16}, {torch.float32})


def test_resnet_i_sees_the_whole_image_unless_a_record_says_otherwise(hub):
    saved(resnet)
    hub.add_repo("timm/resnet18.tv_in1k", snapshot("encoder"), kind="models")
    whole = vectors_of(hf_clsp.embed(pictures(2), "encoder", image_size=224))
    assert (vectors_of(hf_clsp.embed(pictures(2), "resnet-i")) == whole).all()
    cropped = choose_encoder("timm/resnet18.tv_in1k", None, for_text=False)
    for given in (None, "resnet-i"):
        assert recorded_encoder(cropped.facts, given, for_text=False).cache_key == cropped.cache_key


@pytest.mark.parametrize(
    ("device", "gigabytes", "name"), [("cpu", 80, DINOV2_SMALL), ("cuda", 4, DINOV2_SMALL), ("cuda", 8, BLIP2)]
)
def test_the_default_follows_the_device_and_is_printed(monkeypatch, capsys, device, gigabytes, name):
    from hf_clsp.embedding.encoder import _default_encoder

    monkeypatch.setattr("hf_clsp.embedding.encoder.cuda_bytes", cuda_bytes.__wrapped__)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda card: SimpleNamespace(total_memory=gigabytes * 1e9))
    monkeypatch.setattr("accelerate.PartialState", lambda: SimpleNamespace(device=torch.device(device)))
    assert _default_encoder() == name
    assert name in capsys.readouterr().err


def test_missing_weights_are_refused():
    model, processor, _ = blip2()
    model.save_pretrained("encoder", state_dict={k: v for k, v in model.state_dict().items() if k != "query_tokens"})
    processor.save_pretrained("encoder")
    with pytest.raises(InputError, match="no weights for 'query_tokens'"):
        hf_clsp.embed(pictures(2), "encoder")


def test_unusable_encoders(hub, tmp_path):
    with pytest.raises(InputError, match="Unknown encoder 'dino'"):
        hf_clsp.embed(pictures(2), "dino")
    assert hub.requests == []
    with pytest.raises(InputError, match=r"encoder 'nobody/nothing'.* Check the spelling"):
        hf_clsp.embed(pictures(2), "nobody/nothing")
    tf.BertModel(tf.BertConfig(**TEXT)).save_pretrained("text")
    with pytest.raises(InputError, match="a bert model with no image processor"):
        hf_clsp.embed(pictures(2), "text")
    saved(dinov2)
    with pytest.raises(InputError, match=r"at size 4.* another --image-size"):
        hf_clsp.embed(pictures(2), "encoder", image_size=4)
    weights = tmp_path / "encoder/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="Cannot load 'encoder'"):
        hf_clsp.embed(pictures(2), "encoder")
