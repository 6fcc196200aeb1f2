"""The encoders that hf_clsp knows by name."""

BLIP2 = "Salesforce/blip2-itm-vit-g"
DINOV2_SMALL = "facebook/dinov2-small"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PIXELS = "pixels"
RESNET_I = "resnet-i"
SUPERVISED, SELF_SUPERVISED = TRAINED_ENCODERS = ("resnet-s", "resnet-ssl")

SHORT_NAMES = {
    "blip2": BLIP2,
    "blip-2": BLIP2,
    # The paper does not say which CLIP it used.
    "clip": "openai/clip-vit-base-patch32",
    # torchvision's IMAGENET1K_V1 weights.
    RESNET_I: "timm/resnet18.tv_in1k",
}


def full_name(choice: object) -> str:
    return SHORT_NAMES.get(str(choice).lower(), str(choice))
