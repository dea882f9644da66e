"""Generates the test model in this directory, with random weights, and PyTorch's reference logits and labels.

Run it from this directory, with torch, transformers, onnx, numpy and pillow installed.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image, ImageDraw, ImageFilter
from transformers import SegformerConfig, SegformerForSemanticSegmentation, SegformerImageProcessor

CLASS_NAMES = ['wall', 'Floor, flooring', 'bed ', 'pallet', '<b>R&D</b> "rig"', '=1+1']

random = np.random.default_rng(1)
image = Image.new('RGB', (160, 120), 'grey')
for _ in range(30):
    x, y = random.integers(-20, 150, 2).tolist()
    ImageDraw.Draw(image).ellipse((x, y, x + 50, y + 40), tuple(random.integers(0, 256, 3).tolist()))
image = image.filter(ImageFilter.GaussianBlur(1))
image.save('picture.png')

torch.manual_seed(1)
config = SegformerConfig(
    depths=[1, 1, 1, 1],
    hidden_sizes=[4, 4, 8, 8],
    num_attention_heads=[1, 1, 2, 2],
    sr_ratios=[2, 2, 1, 1],
    mlp_ratios=[1, 1, 1, 1],
    decoder_hidden_size=16,
    initializer_range=0.2,
    id2label=dict(enumerate(CLASS_NAMES)),
)
model = SegformerForSemanticSegmentation(config).eval()
processor = SegformerImageProcessor(size={'height': 64, 'width': 96}, do_reduce_labels=True)
pixels = processor(image, return_tensors='pt').pixel_values
with torch.no_grad():
    # Centers the logits, so that every class is the argmax at some pixel.
    model.decode_head.classifier.bias -= model(pixels).logits.mean((0, 2, 3))
    outputs = model(pixels)
labels = processor.post_process_semantic_segmentation(outputs, [image.size[::-1]])[0]
Image.fromarray((labels + 1).byte().numpy()).save('labels.png')
np.save('logits.npy', outputs.logits.numpy())

config.save_pretrained('segformer')
processor.save_pretrained('segformer')
axes = {0: 'batch_size', 2: 'height', 3: 'width'}
torch.onnx.export(
    model,
    (pixels,),
    'segformer/model.onnx',
    input_names=['pixel_values'],
    output_names=['logits'],
    dynamic_axes={'pixel_values': axes, 'logits': axes},
    dynamo=False,
)
graph = onnx.load('segformer/model.onnx')
Path('segformer/model.onnx_data').unlink(missing_ok=True)
onnx.save(graph, 'segformer/model.onnx', save_as_external_data=True, location='model.onnx_data')
